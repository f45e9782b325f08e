// From the controls to the flags of `rectify`. A control that a view has no use for keeps its value, and is left out.

import { state } from "./state.js";

/** Say which controls apply to a view, and whether it is aimed about the world's axes or the camera's. */
export function rulesOf({ projection, horizon, layout }) {
  const strip = layout === "double" || (projection === "panorama" && !layout);
  return {
    levelled: Boolean(strip || layout || horizon),
    strip,
    applies: {
      projection: layout !== "double",
      horizon: !strip && !layout,
      aspect: !strip,
      framing: layout !== "quad",
      mount: Boolean(strip || layout || horizon),
      up: !strip,
      fov: layout !== "double",
    },
  };
}

export const hasHints = ({ reject, straight, time }) => reject.length > 0 || straight.length > 0 || time !== undefined;

export const hintsFile = () => ({ ...state.hints, size: state.picture?.size });

/** The source and its lens: all that finding the lens depends on. */
export function lensSettings() {
  return { source: state.source.number, lens: state.lens ?? { hints: hasHints(state.hints) ? hintsFile() : null } };
}

export function settings() {
  const { levelled, applies } = rulesOf(state.view);
  const all = { ...state.view, ...state.aim };
  const set = (name) => (applies[name] === false || all[name] === "" ? null : all[name]);
  const view = {
    projection: all.layout === "quad" && all.projection === "panorama" ? null : set("projection"),
    layout: set("layout"),
    framing: set("framing"),
    mount: set("mount"),
    level: set("horizon") === "level",
    upright: set("horizon") === "upright",
    fov: set("fov"),
    roll: set("roll"),
    ...(levelled ? { pan: set("right"), tilt: set("up") } : { yaw: set("right"), pitch: set("up") }),
  };
  const [across, down] = set("aspect")?.split(":") ?? [];
  const everything = state.everything && companions().length > 1;
  return { ...lensSettings(), view, aspect: across ? across / down : null, time: state.time, everything, sameLens: state.sameLens };
}

/** The files that are saved together with the source: its folder's, or the uploads. */
export const companions = () => state.files.filter((file) => file.role === state.source?.role);
