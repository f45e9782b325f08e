// Giving hints by pointer or keyboard: rejecting an edge, and tracing a line. Each change refits the lens.

import { ARROWS } from "./aiming.js";
import { clamp, element } from "./dom.js";
import { drawHints } from "./edges.js";
import { hasHints } from "./settings.js";
import { NO_HINTS, state, update, watch } from "./state.js";

const REACH = 14; // screen pixels from a click to the edge that it means
const FEWEST_POINTS = 3;
const HELP = {
  reject: "Click an edge that is curved in the world to leave it out; click it again to bring it back.",
  trace: "Click three or more points, in order, along something long that is straight in the world. Then finish the line.",
};
const KEYS_HELP = "By keyboard: the arrows move the cursor, Space clicks, and Enter finishes a line.";

const frame = element("edges");
let unfinished = [];
let cursor = [0, 0];
let earlierHints = [];

const tool = () => document.querySelector("[name=tool]:checked").value;
const sourcePerScreenPixel = () => state.picture.size[0] / frame.clientWidth;
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const inPicture = (point) => point.map((value, axis) => Math.round(10 * clamp(value, 0, state.picture.size[axis] - 1)) / 10);

function change(hints) {
  earlierHints.push(state.hints);
  update({ hints });
}

/** Return the point of `lines` that is nearest to `target`, with its line and its distance. */
function nearest(lines, target) {
  let best = { apart: Infinity };
  for (const line of lines) {
    for (const point of line) {
      if (distance(point, target) < best.apart) best = { point, line, apart: distance(point, target) };
    }
  }
  return best;
}

function toggleEdge(click) {
  const { used = [], ignored = [], rejected = [] } = state.report?.edges ?? {};
  const { reject } = state.hints;
  const kept = nearest([...used, ...ignored], click);
  const gone = nearest([...rejected, ...reject.map((point) => [point])], click);
  if (Math.min(kept.apart, gone.apart) > REACH * sourcePerScreenPixel()) return;
  if (kept.apart < gone.apart) return change({ ...state.hints, reject: [...reject, kept.point] });
  const [cause] = reject.toSorted((a, b) => nearest([gone.line], a).apart - nearest([gone.line], b).apart);
  change({ ...state.hints, reject: reject.filter((point) => point !== cause) });
}

function clickAt(point) {
  cursor = inPicture(point);
  const repeated = unfinished.length && distance(unfinished.at(-1), cursor) < 3 * sourcePerScreenPixel();
  if (tool() === "reject") toggleEdge(cursor);
  else if (!repeated) unfinished.push(cursor); // a double click adds one point
  show();
}

function finishLine() {
  if (unfinished.length < FEWEST_POINTS) return;
  const line = unfinished;
  unfinished = [];
  change({ ...state.hints, straight: [...state.hints.straight, line] });
}

function undo() {
  if (unfinished.length) unfinished.pop();
  else if (earlierHints.length) update({ hints: earlierHints.pop() });
  show();
}

function dropUnfinished() {
  unfinished = [];
  show();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in ARROWS) {
    const step = sourcePerScreenPixel() * (event.shiftKey ? 20 : 2);
    cursor = inPicture(cursor.map((value, axis) => value + step * ARROWS[event.key][axis]));
    show();
  } else if (event.key === " ") clickAt(cursor);
  else if (event.key === "Enter") finishLine();
  else if (event.key === "Backspace") undo();
  else if (event.key === "Escape") dropUnfinished();
  else return;
  event.preventDefault();
}

function show() {
  if (!state.picture || state.mode !== "edges") return;
  drawHints(unfinished, cursor);
  element("help").textContent = `${HELP[tool()]} ${KEYS_HELP}`;
  Object.assign(element("finish-line"), { hidden: tool() !== "trace", disabled: unfinished.length < FEWEST_POINTS });
  element("undo-hint").disabled = !unfinished.length && !earlierHints.length;
  element("clear-hints").disabled = !hasHints(state.hints);
}

export function startHinting() {
  frame.onclick = (event) => {
    const { left, top, width } = frame.getBoundingClientRect();
    clickAt([event.clientX - left, event.clientY - top].map((offset) => (offset * state.picture.size[0]) / width - 0.5));
  };
  frame.ondblclick = element("finish-line").onclick = finishLine;
  frame.onkeydown = onKey;
  element("undo-hint").onclick = undo;
  element("clear-hints").onclick = () => change(NO_HINTS);
  for (const radio of document.getElementsByName("tool")) radio.onchange = dropUnfinished;
  watch(["picture"], () => {
    [unfinished, earlierHints] = [[], []];
    cursor = state.picture?.size.map((side) => side / 2) ?? cursor;
  });
  watch(["picture", "mode", "hints"], show);
}
