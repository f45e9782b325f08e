// Starts each part of the page. They work together only through state.js.

import { startAiming } from "./aiming.js";
import { get } from "./api.js";
import { startCommand } from "./command.js";
import { startControls } from "./controls.js";
import { startEdges } from "./edges.js";
import { startFiles } from "./files.js";
import { startHinting } from "./hinting.js";
import { startLens } from "./lens.js";
import { startMap } from "./map.js";
import { tellError } from "./messages.js";
import { startPreview } from "./preview.js";
import { startSaving } from "./saving.js";
import { startSource } from "./source.js";
import { startStage } from "./stage.js";

const PARTS = [
  startStage, startSource, startLens, startPreview, startMap, startAiming, startControls,
  startEdges, startHinting, startCommand, startSaving, startFiles,
];

try {
  const choices = await get("files");
  for (const start of PARTS) await start(choices);
} catch (error) {
  tellError("page", error);
}
