// The small map: the source, shaded where it is out of view.

import { element } from "./dom.js";
import { state, watch } from "./state.js";

const SHADE = [40, 44, 52, 205];

function draw() {
  const canvas = element("map-shade");
  canvas.hidden = !state.shown;
  if (!state.shown) return;
  const { size, bits } = state.shown.map;
  const bytes = atob(bits);
  const shade = new ImageData(...size);
  for (let cell = 0; cell < size[0] * size[1]; cell++) {
    const inView = bytes.charCodeAt(cell >> 3) & (128 >> (cell & 7));
    if (!inView) shade.data.set(SHADE, 4 * cell);
  }
  [canvas.width, canvas.height] = size;
  canvas.getContext("2d").putImageData(shade, 0, 0);
}

export const startMap = () => watch(["shown"], draw);
