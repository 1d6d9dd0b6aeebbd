// Calls to the server. Each takes the `signal` that cancels it, and outlasts a lost connection.
const RETRY_AFTER = 1000; // milliseconds
const GONE = 410;
const UNREACHABLE = [0, 502, 503, 504]; // no answer, or a proxy's

class Refusal extends Error {
  constructor(status, body) {
    super(typeof body?.detail === "string" ? body.detail : `The server failed (HTTP ${status})`);
    this.status = status;
  }
}

// By XMLHttpRequest, since `fetch` does not tell an upload's progress.
function send(method, url, { signal, body, onProgress }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "blob";
    if (onProgress) request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = async () => {
      if (request.status === 200) return resolve(request.response);
      reject(new Refusal(request.status, await parsed(request.response).catch(() => null)));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

async function parsed(blob) {
  return JSON.parse(await blob.text());
}

export async function getBlob(url, options = {}, method = "GET") {
  for (;;) {
    try {
      return await send(method, url, options);
    } catch (error) {
      options.signal?.throwIfAborted();
      if (!UNREACHABLE.includes(error.status)) throw error;
    }
    options.onStatus?.("No connection to the server. Trying again…");
    await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER));
  }
}

export async function getJson(url, options, method) {
  return parsed(await getBlob(url, options, method));
}

// An example, or a visitor's file. That is kept here, and sent again if the server has been restarted or let it go.
export class Source {
  constructor(title, { file, description }) {
    Object.assign(this, { title, file }, description);
  }

  async upload(options) {
    const onProgress = (share) =>
      options.onStatus?.(share < 1 ? `Uploading ${this.file.name}…` : `Reading ${this.file.name}…`, share);
    onProgress(0);
    const url = `api/upload?name=${encodeURIComponent(this.file.name)}`;
    Object.assign(this, await getJson(url, { ...options, body: this.file, onProgress }, "PUT"));
  }

  // The result of `call`, which is given this source's name on the server.
  async use(options, call) {
    if (!this.name) await this.upload(options);
    try {
      return await call(this.name);
    } catch (error) {
      if (error.status !== GONE || !this.file) throw error;
    }
    await this.upload(options);
    return call(this.name);
  }

  // The last frame, or the one numbered `frame`.
  async picture(options, frame) {
    const query = frame === undefined ? "" : `?frame=${frame}`;
    return createImageBitmap(await this.use(options, (name) => getBlob(`api/picture/${name}${query}`, options)));
  }

  // Lets the server do ahead of time what drags need, or these `marks`. If that fails, the drag does it.
  prepare(marks = []) {
    send("PUT", "api/prepare", { body: JSON.stringify({ source: this.name, marks }) }).catch(() => {});
  }
}

// A job's result, with its files as blobs, so that they play and download whatever becomes of the server.
export async function runJob(tab, form, source, options) {
  const ask = (name) => {
    options.onStatus("Working…");
    return getJson(`api/run/${tab}`, { ...options, body: JSON.stringify({ ...form, source: name }) }, "PUT");
  };
  const result = await (source ? source.use(options, ask) : ask(""));
  const names = new Set([result.video, result.download, result.outlines, result.trajectories].filter(Boolean));
  const files = await Promise.all([...names].map(async (name) => [name, await getBlob(result.folder + name, options)]));
  return { ...result, files: Object.fromEntries(files) };
}
