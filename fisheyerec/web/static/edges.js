// Drawing the edges that the lens was fitted to, and the hints, over their picture.

import { fetchPicture, newestOnly } from "./api.js";
import { element, paint, setAspect, stagePixels } from "./dom.js";
import { tellError } from "./messages.js";
import { state, watch } from "./state.js";

const overlay = element("edge-overlay");
let loaded = null; // which picture the canvas holds

const loadPicture = newestOnly(async () => {
  const wanted = { source: state.source.number, lens: { hints: { time: state.hints.time } }, hinted: true };
  if (loaded === JSON.stringify(wanted)) return;
  try {
    const { bitmap } = await fetchPicture("source", { ...wanted, side: stagePixels() });
    paint(element("edge-picture"), bitmap);
    bitmap.close();
    loaded = JSON.stringify(wanted);
  } catch (error) {
    tellError("source", error);
  }
});

function drawLines(kind, lines) {
  overlay.querySelector(`.${kind}`).setAttribute("d", lines.map((points) => `M${points.join("L")}`).join(""));
}

/** A line of no length is drawn as a dot. */
const drawDots = (kind, points) => drawLines(kind, points.map((point) => [point, point]));

function drawEdges() {
  for (const kind of ["used", "ignored", "rejected"]) {
    const lines = state.report?.edges?.[kind] ?? [];
    drawLines(kind, lines);
    element("legend").querySelector(`.${kind}`).textContent = `${lines.length} ${kind}`;
  }
}

/** Draw the hints, the line that is being traced, and the keyboard's cursor. */
export function drawHints(unfinished, cursor) {
  const { reject, straight } = state.hints;
  const lines = unfinished.length ? [...straight, unfinished] : straight;
  const unit = Math.max(...state.picture.size) / 50;
  drawDots("reject-points", reject);
  drawLines("traced", lines);
  drawDots("traced-points", lines.flat());
  const [x, y] = cursor;
  drawLines("cursor", [[[x - unit, y], [x + unit, y]], [[x, y - unit], [x, y + unit]]]);
  overlay.querySelector(".numbers").replaceChildren(...lines.map((line, index) => label(index + 1, line[0], unit)));
  element("legend").querySelector(".traced").textContent = `${straight.length} traced`;
}

function label(text, [x, y], unit) {
  const node = document.createElementNS(overlay.namespaceURI, "text");
  for (const [name, value] of Object.entries({ x, y: y - unit / 2, "font-size": 1.2 * unit })) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

export function startEdges() {
  watch(["report"], drawEdges);
  watch(["picture", "mode", "hints"], () => {
    if (!state.picture || state.mode !== "edges") return;
    overlay.setAttribute("viewBox", `-0.5 -0.5 ${state.picture.size.join(" ")}`); // a pixel's centre is a whole number
    setAspect(element("edges"), state.picture.size);
    loadPicture();
  });
}
