// Choosing the lens, and showing what the server found.

import { ask, newestOnly, upload } from "./api.js";
import { chooseFiles, element } from "./dom.js";
import { setActivity, tell, tellError } from "./messages.js";
import { lensSettings } from "./settings.js";
import { state, update, watch } from "./state.js";

let lensFile = null;

const findLens = newestOnly(async () => {
  if (!state.picture) return;
  const asked = lensSettings();
  const isCurrent = () => JSON.stringify(asked) === JSON.stringify(lensSettings());
  setActivity("lens", "Finding the lens…");
  try {
    const report = await ask("lens", asked);
    if (!isCurrent()) return;
    tell("lens", { errors: report.refusal ? [report.refusal] : [] });
    update({ report });
  } catch (error) {
    if (!isCurrent()) return;
    tellError("lens", error);
    update({ report: { refusal: error.message, advice: "No lens.", level: "low", edges: state.report?.edges } });
  } finally {
    setActivity("lens");
  }
});

function readControls() {
  const value = (name) => element(`lens-${name}`).value.trim();
  const kind = value("kind");
  element("named-lens").hidden = kind !== "name";
  element("lens-file").hidden = kind !== "file";
  let lens = null;
  if (kind === "name") lens = { name: `${value("type")}:${value("degrees")}${value("span")}` };
  if (kind === "file" && lensFile) {
    lens = { file: lensFile.number, camera: value("camera") || null, model: value("model") || null };
  }
  update({ lens, mode: lens ? "result" : state.mode }); // a given lens has no edges
}

async function openLensFile([file]) {
  try {
    lensFile = await upload(file, { lens: "" });
    element("open-lens").textContent = lensFile.name;
    readControls();
  } catch (error) {
    tellError("lens", error);
  }
}

function showReport() {
  const { report } = state;
  Object.assign(element("lens-advice"), { textContent: report?.advice ?? "", className: report?.level ?? "" });
  element("lens-summary").textContent = report?.summary ?? "";
  element("rescue").hidden = !(report?.refusal && !state.lens && state.mode !== "edges");
}

export function startLens({ lensTypes }) {
  element("lens-type").append(...lensTypes.map((name) => new Option(name)));
  for (const name of ["kind", "type", "degrees", "span", "camera", "model"]) {
    element(`lens-${name}`).onchange = readControls;
  }
  chooseFiles(element("open-lens"), element("lens-input"), openLensFile);
  element("rescue").onclick = () => {
    update({ mode: "edges" });
    element("edges").focus();
  };
  watch(["picture", "lens", "hints"], findLens);
  watch(["report", "mode", "lens"], showReport);
}
