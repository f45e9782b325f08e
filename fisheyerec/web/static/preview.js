// Keeping the preview up to date: a quick draft at every change, and a sharp picture once the changes stop.

import { fetchPicture, newestOnly } from "./api.js";
import { element, paint, stagePixels } from "./dom.js";
import { tell, tellError } from "./messages.js";
import { settings } from "./settings.js";
import { state, update, watch } from "./state.js";

const DRAFT_PIXELS = 1000;
const REST_MS = 200;

const hasLens = () => state.report && !state.report.refusal;

const render = newestOnly(async (draft) => {
  if (!hasLens()) return;
  const { source } = state;
  const isWanted = () => source === state.source && hasLens();
  try {
    const side = draft ? Math.min(DRAFT_PIXELS, stagePixels()) : stagePixels();
    const { bitmap, facts } = await fetchPicture("preview", { ...settings(), side, draft });
    if (!isWanted()) return;
    paint(element("after"), bitmap);
    bitmap.close();
    tell("preview", { warnings: facts.warnings });
    update({ shown: facts });
  } catch (error) {
    if (isWanted()) tellError("preview", error);
  }
});

export function startPreview() {
  let resting;
  const sharpenAtRest = () => {
    clearTimeout(resting);
    resting = setTimeout(() => render(false), REST_MS);
  };
  addEventListener("resize", sharpenAtRest);
  watch(["report", "view", "aim", "time"], () => {
    if (!hasLens()) {
      tell("preview");
      return update({ shown: null });
    }
    render(true);
    sharpenAtRest();
  });
}
