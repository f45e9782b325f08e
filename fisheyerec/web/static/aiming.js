// Aiming and zooming by pointer, wheel, pinch and keys. The server says how many degrees the picture's width is worth.

import { clamp, element } from "./dom.js";
import { rulesOf } from "./settings.js";
import { NO_AIM, state, update } from "./state.js";

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP = 0.02; // of the picture's width
const KEY_ZOOM = 1.05;
const WHEEL_ZOOM = 0.001; // per pixel
const NARROWEST_FOV = 5;
const STEEPEST_UPRIGHT = 85;

let widestFovs = {};

export const widestFov = (view) => (rulesOf(view).strip ? 360 : (widestFovs[view.projection || "perspective"] ?? 360));

const rounded = (degrees) => Math.round(100 * degrees) / 100;

/** The zoom as it is now. A 360 camera's automatic view is all around, and any zoom makes it a perspective one. */
const currentFov = () => state.aim.fov ?? state.shown.fov;

/** Turn the view by shares of the picture's width. */
function turn(right, down) {
  const { shown, view } = state;
  const { levelled, applies } = rulesOf(view);
  const aim = { ...state.aim };
  const turned = (aim.right ?? 0) + right * shown.degreesPerWidth;
  aim.right = rounded(turned - 360 * Math.round(turned / 360));
  if (applies.up) {
    const steepest = view.horizon === "upright" && applies.horizon ? STEEPEST_UPRIGHT : 90;
    aim.up = rounded(clamp((aim.up ?? (levelled ? shown.tilt : 0)) - down * shown.degreesPerWidth, -steepest, steepest));
    // Hold the zoom, which automatic framing would change at every step.
    if (currentFov() <= widestFov(view)) aim.fov = rounded(currentFov());
  }
  update({ aim });
}

function zoom(factor) {
  if (!rulesOf(state.view).applies.fov) return;
  const allAround = currentFov() > widestFov(state.view) + 1;
  if (allAround && factor >= 1) return;
  const fov = allAround ? 120 : clamp(currentFov() * factor, NARROWEST_FOV, widestFov(state.view));
  update({ aim: { ...state.aim, fov: rounded(fov) } });
}

function followPointers(frame) {
  const pointers = new Map();
  frame.onpointerdown = (event) => {
    if (event.button !== 0) return;
    frame.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  };
  frame.onpointerup = frame.onpointercancel = (event) => pointers.delete(event.pointerId);
  frame.onpointermove = (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || !state.shown) return;
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((one) => one !== event);
    if (other) {
      const apart = (finger) => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) + 1;
      zoom(apart(last) / apart(event));
    } else if (last.clientX !== event.clientX || last.clientY !== event.clientY) {
      turn((last.clientX - event.clientX) / frame.clientWidth, (last.clientY - event.clientY) / frame.clientWidth);
    }
  };
}

function onWheel(event) {
  if (!state.shown) return;
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  const boost = event.ctrlKey ? 8 : 1; // a touchpad's pinch comes as small turns of the wheel, with Ctrl
  zoom(Math.exp(clamp(pixels * boost * WHEEL_ZOOM, -0.3, 0.3)));
}

function onKey(event) {
  if (!state.shown || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in ARROWS) turn(...ARROWS[event.key].map((way) => way * KEY_STEP * (event.shiftKey ? 5 : 1)));
  else if (event.key === "+" || event.key === "=") zoom(1 / KEY_ZOOM);
  else if (event.key === "-") zoom(KEY_ZOOM);
  else if (event.key === "0") update({ aim: NO_AIM });
  else return;
  event.preventDefault();
}

export function startAiming(choices) {
  widestFovs = choices.widestFov;
  const frame = element("result");
  followPointers(frame);
  frame.addEventListener("wheel", onWheel, { passive: false });
  frame.onkeydown = onKey;
}
