// Choosing the source: from the folder's list, by a file chooser, or by dropping files on the page.

import { upload } from "./api.js";
import { chooseFiles, element } from "./dom.js";
import { forgetMessages, setActivity, tell } from "./messages.js";
import { NO_HINTS, state, update, watch } from "./state.js";

const hintsOfFiles = new Map();

export function startFiles({ files, largestUpload }) {
  const limit = `${largestUpload / 1e9} GB`;
  element("upload-limit").textContent = `Each file may be up to ${limit}.`;
  element("open").title = `Photos or clips, up to ${limit} each`;

  async function open(chosen) {
    const added = [];
    const errors = [];
    for (const file of chosen) {
      setActivity("upload", `Opening ${file.name}…`);
      try {
        if (file.size > largestUpload) {
          throw new Error(`${file.name}: is over the upload limit of ${limit}; give its folder to fisheyerec serve`);
        }
        added.push(await upload(file));
      } catch (error) {
        errors.push(error.message);
      }
    }
    setActivity("upload");
    update({ files: [...state.files, ...added] });
    if (added.length) select(added[0]);
    tell("upload", { errors });
  }

  chooseFiles(element("open"), element("open-input"), open);
  acceptDrops(open);
  element("file").onchange = (event) => select(state.files[event.target.selectedIndex]);
  watch(["files", "source"], showList);
  update({ files });
  if (files.length) select(files[0]);
}

function select(source) {
  if (source === state.source) return; // nothing would load it again
  hintsOfFiles.set(state.source, state.hints);
  forgetMessages();
  update({ source, hints: hintsOfFiles.get(source) ?? NO_HINTS, time: 0, picture: null, report: null, shown: null });
}

function showList() {
  const list = element("file");
  if (list.length !== state.files.length) list.replaceChildren(...state.files.map((file) => new Option(file.name)));
  list.selectedIndex = state.files.indexOf(state.source);
  list.hidden = !state.files.length;
}

function acceptDrops(open) {
  const mark = (dropping) => document.body.classList.toggle("dropping", dropping);
  document.ondragleave = () => mark(false);
  document.ondragover = (event) => {
    event.preventDefault();
    mark(true);
  };
  document.ondrop = (event) => {
    event.preventDefault();
    mark(false);
    open([...event.dataTransfer.files]);
  };
}
