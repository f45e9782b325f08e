// The source as it is, which is the "before" half and the map's background, and a clip's time slider.

import { fetchPicture, newestOnly } from "./api.js";
import { element, paint, setAspect, stagePixels } from "./dom.js";
import { setActivity, tell, tellError } from "./messages.js";
import { state, update, watch } from "./state.js";

const load = newestOnly(async () => {
  const { source, time } = state;
  if (!state.picture) setActivity("source", "Reading…");
  try {
    const { bitmap, facts } = await fetchPicture("source", { source: source.number, time, side: stagePixels() });
    if (source !== state.source) return;
    paint(element("before"), bitmap);
    paint(element("map-picture"), bitmap);
    bitmap.close();
    setAspect(element("map"), facts.size);
    tell("source");
    update({ picture: state.picture ?? facts });
  } catch (error) {
    if (source === state.source) tellError("source", error);
  } finally {
    setActivity("source");
  }
});

export function startSource() {
  const slider = element("time");
  slider.oninput = () => update({ time: slider.valueAsNumber });
  // Among the edges, the slider chooses the frame to give hints on.
  slider.onchange = () => state.mode === "edges" && update({ hints: { ...state.hints, time: state.time } });

  watch(["source", "time"], () => state.source && load());
  watch(["picture", "time", "mode", "hints"], () => {
    const seconds = state.picture?.seconds;
    element("time-row").hidden = !seconds;
    if (!seconds) return;
    const tied = state.mode === "edges" && state.hints.straight.length > 0; // traced lines belong to their frame
    Object.assign(slider, { max: Math.floor(100 * seconds) / 100, value: state.time, disabled: tied });
    element("time-text").textContent = `${state.time.toFixed(2)} of ${seconds.toFixed(2)} s`;
  });
}
