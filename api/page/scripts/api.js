// Calls to the public API. A failure is an Error in the server's own words.

import { askForKey, currentKey } from "./key.js";
import { encode } from "./request.js";

const FIRST_POLL_MS = 60;
const SLOWEST_POLL_MS = 700;

export async function call(url, init = {}) {
  const key = currentKey();
  const headers = { ...init.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(url, { ...init, headers }).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("The server can't be reached, or the file has changed since it was chosen.");
  });
  if (response.ok) return response;
  // A proxy's error page is no problem document.
  const problem = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered ${response.status}.`;
  if (response.status !== 401) throw new Error(detail);
  await askForKey(detail);
  return call(url, init);
}

/** Wait for the answer. Aborting hangs up, which makes the server stop the work. */
export function send(request, init) {
  const { url, body } = encode(request);
  return call(url, { method: "POST", body, ...init });
}

/** Run a request as a job, and give its result as a Blob. Aborting cancels the job. */
export async function runJob(request, signal, onProgress) {
  // Not aborted midway: a job that the server had accepted would run on with no one to cancel it.
  let job = await (await send(request, { headers: { Prefer: "respond-async" } })).json();
  const path = `v1/jobs/${job.id}`;
  const remove = () => call(path, { method: "DELETE", keepalive: true }).catch(() => {});
  addEventListener("pagehide", remove);
  try {
    for (let pause = FIRST_POLL_MS; !job.finished; pause = Math.min(pause * 1.3, SLOWEST_POLL_MS)) {
      signal.throwIfAborted();
      onProgress(job);
      await new Promise((resolve) => setTimeout(resolve, pause));
      job = await (await call(path, { signal })).json();
    }
    return await (await call(`${path}/result`, { signal })).blob();
  } finally {
    // This cancels a live job and clears away a finished one.
    remove();
    removeEventListener("pagehide", remove);
  }
}
