// What the stage shows: the welcome, the result with its before/after slider, or the edges.

import { clamp, element, setAspect } from "./dom.js";
import { state, update, watch } from "./state.js";

const AIMING_HELP = "Drag or use the arrow keys to aim. Scroll, pinch or press + and − to zoom. 0 resets the aim.";

function show() {
  const { source, picture, shown, mode } = state;
  const edges = mode === "edges";
  element("welcome").hidden = Boolean(source);
  element("panel").hidden = element("toolbar").hidden = !source;
  element("map").hidden = !picture;
  element("result").hidden = !picture || edges;
  element("edges").hidden = element("legend").hidden = !picture || !edges;
  element("edge-tools").hidden = !edges;
  element("compare-row").hidden = edges || !shown;
  element("result").classList.toggle("source-only", !shown);
  if (picture) setAspect(element("result"), (shown ?? picture).size);
  if (!edges) element("help").textContent = shown ? AIMING_HELP : "";
  for (const radio of document.getElementsByName("mode")) {
    radio.checked = radio.value === mode;
    radio.disabled = radio.value === "edges" && Boolean(state.lens);
  }
}

function startComparing() {
  const [slider, divider, frame] = ["compare", "divider", "result"].map(element);
  slider.oninput = () => frame.style.setProperty("--split", `${slider.value}%`);
  divider.onpointerdown = (event) => {
    event.stopPropagation(); // this drag does not aim
    divider.setPointerCapture(event.pointerId);
  };
  divider.onpointermove = (event) => {
    if (!divider.hasPointerCapture(event.pointerId)) return;
    const { left, width } = frame.getBoundingClientRect();
    slider.value = clamp((100 * (event.clientX - left)) / width, 0, 100);
    slider.oninput();
  };
}

export function startStage() {
  for (const radio of document.getElementsByName("mode")) radio.onchange = () => update({ mode: radio.value });
  startComparing();
  watch(["source", "picture", "shown", "mode", "lens"], show);
}
