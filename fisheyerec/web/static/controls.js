// The view's menus and its angles as numbers.

import { widestFov } from "./aiming.js";
import { element } from "./dom.js";
import { rulesOf } from "./settings.js";
import { NO_AIM, state, update, watch } from "./state.js";

function choose(name, value) {
  const view = { ...state.view, [name]: value };
  const aim = { ...state.aim };
  // "Up" counts from the camera's axis in one kind of view, and from the horizon in the other.
  if (rulesOf(view).levelled !== rulesOf(state.view).levelled) aim.up = null;
  // A zoom would override the framing, and suits neither another layout nor a strip.
  const reframed = name === "framing" || name === "layout" || rulesOf(view).strip !== rulesOf(state.view).strip;
  if (reframed || aim.fov > widestFov(view)) aim.fov = null;
  update({ view, aim });
}

function showSettings() {
  const { applies } = rulesOf(state.view);
  for (const [name, value] of Object.entries({ ...state.view, ...state.aim })) {
    Object.assign(element(name), { value: value ?? "", disabled: applies[name] === false });
  }
}

function showResult() {
  const { shown } = state;
  const { levelled, applies } = rulesOf(state.view);
  element("fov").placeholder = shown && applies.fov ? Math.round(shown.fov) : "";
  element("up").placeholder = shown && levelled && applies.up ? Math.round(shown.tilt) : 0;
  element("output-size").textContent = shown ? `${shown.size.join(" × ")}${shown.unchanged ? ", left as it is" : ""}` : "";
}

export function startControls({ projections }) {
  element("projection").append(...projections.map((name) => new Option(name)));
  for (const name of Object.keys(state.view)) {
    element(name).onchange = (event) => choose(name, event.target.value);
  }
  for (const name of Object.keys(NO_AIM)) {
    element(name).onchange = ({ target }) => {
      update({ aim: { ...state.aim, [name]: target.value === "" ? null : target.valueAsNumber } });
    };
  }
  element("reset-aim").onclick = () => update({ aim: NO_AIM });
  watch(["view", "aim"], showSettings);
  watch(["shown"], showResult);
}
