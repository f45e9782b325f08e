// The command line that gives the same result.

import { ask } from "./api.js";
import { element } from "./dom.js";
import { tellError } from "./messages.js";
import { settings } from "./settings.js";
import { state, watch } from "./state.js";

const REST_MS = 150;
let newest = 0;

function show(command) {
  const word = (text) => Object.assign(document.createElement("span"), { textContent: text });
  element("command").replaceChildren(...command.split(/( )/).filter(Boolean).map((part) => (part === " " ? part : word(part))));
}

async function refresh() {
  const mine = ++newest;
  const { command } = state.picture ? await ask("command", settings()) : { command: "" };
  if (mine === newest) show(command);
  return command;
}

async function copy() {
  let command;
  try {
    command = await refresh();
  } catch (error) {
    return tellError("save", error);
  }
  try {
    await navigator.clipboard.writeText(command);
    element("saved").textContent = "Copied the command.";
  } catch {
    getSelection().selectAllChildren(element("command"));
    element("saved").textContent = "The browser allows no copying; the command is selected for you to copy.";
  }
}

export function startCommand() {
  let resting;
  element("copy").onclick = copy;
  watch(["picture", "files", "lens", "hints", "view", "aim", "everything", "sameLens"], () => {
    element("copy").disabled = !state.picture;
    element("command-note").hidden = !state.picture || (state.source.role === "listed" && state.lens?.file === undefined);
    clearTimeout(resting);
    // Settings that give no command give no lens or preview either, and those say why.
    resting = setTimeout(() => refresh().catch(() => show("")), REST_MS);
  });
}
