// Small helpers for the document. Text always goes in as text, never as markup.

export const element = (id) => document.getElementById(id);

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Show a bitmap in a canvas, at the bitmap's own resolution. */
export function paint(canvas, bitmap) {
  if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  }
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
}

export function setAspect(box, [width, height]) {
  box.style.setProperty("--aspect", width / height);
}

/** How many pixels the longer side of a picture needs, to look sharp on the stage. */
export function stagePixels() {
  const { clientWidth, clientHeight } = element("stage");
  return Math.round(Math.max(clientWidth, clientHeight) * devicePixelRatio);
}

/** Have the browser download a blob or an address. */
export function download(content, name) {
  const href = content instanceof Blob ? URL.createObjectURL(content) : content;
  Object.assign(document.createElement("a"), { href, download: name }).click();
  if (content instanceof Blob) setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Make a button open a file chooser, and pass on the files that are chosen. */
export function chooseFiles(button, input, take) {
  button.onclick = () => input.click();
  input.onchange = () => {
    const files = [...input.files];
    input.value = ""; // so that choosing the same file again is noticed
    if (files.length) take(files);
  };
}
