// Calls to the service. Paths are relative, so the page also works under a proxy's prefix.

import { askForKey, currentKey } from "./key.js";

const PLAIN_WORDS = {
  0: "Covey cannot be reached. Check that it is running and that you are connected.",
  401: "This Covey needs an API key.",
  413: "The file is larger than this server accepts.",
};
const KEY_COMPLAINTS = {
  unauthorized: "That key was not accepted.",
  forbidden: "That key may only predict. This page needs a full key.",
};
const MOST_ATTEMPTS = 4;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Problem extends Error {
  constructor({ status, code, detail }) {
    super(detail ?? PLAIN_WORDS[status] ?? `The server failed, with status ${status}.`);
    Object.assign(this, { status, code });
  }
}

/** A list in `query` repeats its name. */
export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
  }
  return url.href;
}

/** The answer as JSON, or as a Blob where `accept` names a type. */
export async function call(method, path, options = {}, attempt = 1) {
  const key = currentKey();
  const { status, response } = await exchange(method, path, key, options);
  if (status >= 200 && status < 300) {
    if (options.accept) return response;
    return response.size ? JSON.parse(await response.text()) : null;
  }
  if (status === 0 && options.body instanceof FormData) await requireReadable(options.body.get("file"));
  const problem = new Problem({ ...(await problemIn(response)), status });
  if (problem.code in KEY_COMPLAINTS) {
    const renewed = currentKey() !== key || (await askForKey(key && KEY_COMPLAINTS[problem.code]));
    if (!renewed) throw new Problem({ status: 401 });
  } else if (status === 429 && attempt < MOST_ATTEMPTS) {
    await pause(1000 * attempt);
  } else {
    throw problem;
  }
  return call(method, path, options, attempt + 1);
}

// To a script, a file that can no longer be read looks like a lost connection.
async function requireReadable(file) {
  await file.stream().getReader().read().catch(() => {
    const detail = "The file has changed or moved since you chose it, or is a folder. Choose it again.";
    throw new Problem({ status: 400, detail });
  });
}

async function problemIn(blob) {
  return blob?.type.includes("problem+json") ? JSON.parse(await blob.text()) : {};
}

// XMLHttpRequest, because fetch does not tell how much of a file has been sent.
function exchange(method, path, key, { query, body, accept, prefer, signal, report }) {
  signal?.throwIfAborted();
  const request = new XMLHttpRequest();
  request.open(method, address(path, query));
  request.responseType = "blob";
  request.setRequestHeader("Accept", accept ?? "application/json");
  if (prefer) request.setRequestHeader("Prefer", prefer);
  if (key) request.setRequestHeader("Authorization", `Bearer ${key}`);
  const isJson = body?.constructor === Object;
  if (isJson) request.setRequestHeader("Content-Type", "application/json");
  const abort = () => request.abort();
  signal?.addEventListener("abort", abort);
  request.upload.onprogress = ({ loaded, total }) => report?.("sending the file", loaded / total);
  request.upload.onload = () => {
    // The server now has it all, and may store something: wait for its id, to delete it.
    signal?.removeEventListener("abort", abort);
    report?.("working");
  };
  return new Promise((resolve, reject) => {
    request.onload = request.onerror = () => resolve(request);
    request.onabort = () => reject(signal.reason);
    request.send(isJson ? JSON.stringify(body) : body);
  });
}

const borrowed = new Set();
addEventListener("pagehide", () => borrowed.forEach(discard));

/** Deletes what is at `path` once `use` ends, or when the tab closes first. */
export async function borrowing(path, use) {
  borrowed.add(path);
  try {
    return await use();
  } finally {
    await discard(path);
  }
}

/** Unlike `call`, it outlives the tab, and never fails. */
export function discard(path) {
  borrowed.delete(path);
  const headers = currentKey() ? { Authorization: `Bearer ${currentKey()}` } : {};
  return fetch(address(path), { method: "DELETE", headers, keepalive: true }).catch(() => {});
}
