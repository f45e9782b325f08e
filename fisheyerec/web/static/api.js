// Requests to the server. A failed one throws an Error whose message is the command line's.

async function request(name, options) {
  let response;
  try {
    response = await fetch(`api/${name}`, options);
  } catch {
    throw new Error("the server does not answer; if it has stopped, run fisheyerec serve again");
  }
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

const post = (name, content) => request(name, { method: "POST", body: JSON.stringify(content) });

export const get = async (name) => (await request(name)).json();

export const ask = async (name, content) => (await post(name, content)).json();

/** Return a file's content as `blob`, with the facts that came with it. */
export async function fetchFile(name, content) {
  const response = await post(name, content);
  return { blob: await response.blob(), ...JSON.parse(response.headers.get("X-Facts")) };
}

export async function fetchPicture(name, content) {
  const { blob, ...facts } = await fetchFile(name, content);
  return { bitmap: await createImageBitmap(blob), facts };
}

export async function upload(file, extra = {}) {
  const query = new URLSearchParams({ name: file.name, ...extra });
  return (await request(`upload?${query}`, { method: "POST", body: file })).json();
}

/** Wrap a job so that one runs at a time. Of the calls that come meanwhile, only the newest is run. */
export function newestOnly(job) {
  let running = false;
  let pending = null;
  return async (...values) => {
    pending = values;
    if (running) return;
    running = true;
    try {
      while (pending) {
        const next = pending;
        pending = null;
        await job(...next);
      }
    } finally {
      running = false;
    }
  };
}
