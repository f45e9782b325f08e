// Saving at full size, with progress and cancelling, and downloading the lens or the hints.

import { ask, fetchFile, get } from "./api.js";
import { download, element } from "./dom.js";
import { tell, tellError } from "./messages.js";
import { companions, hasHints, hintsFile, settings } from "./settings.js";
import { state, update, watch } from "./state.js";

const POLL_MS = 150;
let running = false;

const files = (count) => `${count} file${count === 1 ? "" : "s"}`;

function outcomeOf(save) {
  const where = save.folder && save.written ? `${files(save.written)} in ${save.folder}` : null;
  if (save.state === "cancelled") return where ? `Cancelled, after saving ${where}.` : "Cancelled.";
  if (!save.written) return "Nothing was saved.";
  return `Saved ${where ?? save.download}${save.errors.length ? `; ${save.errors.length} failed` : ""}.`;
}

/** Follow a save from the server's first answer about it to its end. */
async function follow(firstAnswer) {
  setRunning(true);
  tell("save");
  element("saved").textContent = "";
  element("progress").removeAttribute("value");
  try {
    let save = await firstAnswer;
    while (save.state === "running") {
      if (save.share) element("progress").value = save.share;
      await new Promise((resume) => setTimeout(resume, POLL_MS));
      save = await get("save");
    }
    if (save.download) download("api/download", save.download);
    element("saved").textContent = outcomeOf(save);
    tell("save", save);
  } catch (error) {
    tellError("save", error);
  } finally {
    setRunning(false);
  }
}

function setRunning(now) {
  const hadFocus = [element("save"), element("cancel")].includes(document.activeElement);
  running = now;
  show();
  if (hadFocus) element(running ? "cancel" : "save").focus(); // the other one has just become unusable
}

async function exportLens() {
  try {
    const { blob, name, warnings } = await fetchFile("export", { ...settings(), format: element("lens-format").value });
    download(blob, name);
    tell("export", { warnings });
  } catch (error) {
    tellError("export", error);
  }
}

function show() {
  const count = companions().length;
  const everything = state.everything && count > 1;
  const hinted = !state.lens && hasHints(state.hints);
  const hasLens = state.report && !state.report.refusal;
  element("everything-row").hidden = count < 2;
  element("everything-text").textContent =
    state.source?.role === "listed" ? `Apply to the whole folder (${files(count)})` : `Apply to all ${files(count)} you opened`;
  element("same-lens-row").hidden = !everything || Boolean(state.lens);
  Object.assign(element("same-lens"), { checked: state.sameLens || hinted, disabled: hinted });
  element("save").disabled = running || !state.picture || !(hasLens || everything);
  element("saving").hidden = !running;
  element("export-lens").disabled = !hasLens;
  element("export-hints").hidden = !hinted;
}

export async function startSaving({ lensFormats }) {
  element("lens-format").append(...Object.entries(lensFormats).map(([name, title]) => new Option(title, name)));
  element("everything").onchange = (event) => update({ everything: event.target.checked });
  element("same-lens").onchange = (event) => update({ sameLens: event.target.checked });
  element("save").onclick = () => follow(ask("save", settings()));
  element("cancel").onclick = () => ask("cancel", {}).catch((error) => tellError("save", error));
  element("export-lens").onclick = exportLens;
  element("export-hints").onclick = () => download(new Blob([`${JSON.stringify(hintsFile())}\n`]), "hints.json");
  watch(["files", "source", "picture", "report", "lens", "hints", "everything", "sameLens"], show);

  const earlier = await get("save"); // a save goes on while the page is loaded again
  if (earlier.state === "running") follow(earlier);
}
