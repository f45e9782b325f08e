// Keeping the preview up to date: a quick draft at every change, and a sharp picture once the changes stop.

import { fetchFile, newestOnly } from "./api.js";
import { element, paint, stagePixels } from "./dom.js";
import { tell, tellError } from "./messages.js";
import { settings } from "./settings.js";
import { state, update, watch } from "./state.js";

const DRAFT_PIXELS = 1000;
const REST_MS = 200;

const hasLens = () => state.report && !state.report.refusal;
const isWanted = (source) => source === state.source && hasLens();

const render = newestOnly(async (draft) => {
  if (!hasLens()) return;
  const { source } = state;
  try {
    const side = draft ? Math.min(DRAFT_PIXELS, stagePixels()) : stagePixels();
    display(source, await fetchFile("preview", { ...settings(), side, draft }));
  } catch (error) {
    display(source, { error });
  }
});

/** Nothing waits for this, so one preview is decoded while the server renders the next. */
const display = newestOnly(async (source, { error, blob, ...facts }) => {
  const bitmap = blob && (await createImageBitmap(blob));
  if (isWanted(source) && error) tellError("preview", error);
  else if (isWanted(source)) {
    paint(element("after"), bitmap);
    tell("preview", { warnings: facts.warnings });
    update({ shown: facts });
  }
  bitmap?.close();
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
