// All that the page knows. Each part changes it through `update`, and follows it through `watch`.

export const NO_AIM = { right: null, up: null, roll: null, fov: null };
export const NO_HINTS = { reject: [], straight: [] };

export const state = {
  // What the user has set. No error ever changes these.
  source: null, // one of `files`
  lens: null, // {name} or {file, camera, model}; null to estimate it
  hints: NO_HINTS,
  view: { projection: "", horizon: "", layout: "", aspect: "", framing: "", mount: "" },
  aim: NO_AIM, // in degrees; null leaves an angle to the server
  time: 0,
  mode: "result",
  everything: false,
  sameLens: false,

  // What the server has said.
  files: [],
  picture: null, // the source's size and, for a clip, its seconds
  report: null, // about the lens
  shown: null, // about the preview on the stage
};

const watchers = [];

/** Call `react` now, and whenever one of the named parts of the state is replaced. */
export function watch(names, react) {
  watchers.push({ names, react });
  react();
}

export function update(changes) {
  const changed = Object.keys(changes).filter((name) => state[name] !== changes[name]);
  Object.assign(state, changes);
  for (const { names, react } of watchers) {
    if (names.some((name) => changed.includes(name))) react();
  }
}
