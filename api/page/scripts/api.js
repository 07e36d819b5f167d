// Calls to the public API. A failure is an Error in the server's own words.

import { askForKey, currentKey } from "./key.js";
import { encode } from "./request.js";

const FIRST_POLL_MS = 60;
const SLOWEST_POLL_MS = 700;
const RETRY_MS = 1000;
// What a server that is restarting answers, or the proxy in front of it.
const PASSING_STATUSES = [502, 503, 504];

/** A failure that may be over in a moment. */
class Outage extends Error {}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The answer's body, as a Blob. */
export async function call(url, init = {}) {
  const key = currentKey();
  const headers = { ...init.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const unreachable = () => {
    init.signal?.throwIfAborted();
    throw new Outage(`The server can't be reached${init.body ? ", or the file has changed since it was chosen" : ""}.`);
  };
  const response = await fetch(url, { ...init, headers }).catch(unreachable);
  if (response.ok) return response.blob().catch(unreachable);
  // A proxy's error page is no problem document.
  const problem = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered ${response.status}.`;
  if (PASSING_STATUSES.includes(response.status)) throw new Outage(detail);
  if (response.status !== 401) throw new Error(detail);
  await askForKey(detail);
  return call(url, init);
}

export const json = async (blob) => JSON.parse(await (await blob).text());

/** Wait for the answer. Aborting hangs up, which makes the server stop the work. */
export function send(request, init) {
  const { url, body } = encode(request);
  return call(url, { method: "POST", body, ...init });
}

/** Call again and again while the server is away. */
async function insist(url, init, onOutage) {
  for (;;) {
    try {
      return await call(url, init);
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      onOutage?.();
      await sleep(RETRY_MS);
    }
  }
}

/** Run a request as a job, and give its result. Aborting cancels the job. */
export async function runJob(request, signal, onProgress) {
  // Not aborted midway: a job that the server had accepted would run on with no one to cancel it.
  let job = await json(send(request, { headers: { Prefer: "respond-async" } }));
  const path = `v1/jobs/${job.id}`;
  const get = (url) => insist(url, { signal }, () => onProgress({ ...job, status: "unreachable" }));
  const remove = () => insist(path, { method: "DELETE", keepalive: true }).catch(() => {});
  addEventListener("pagehide", remove);
  try {
    for (let pause = FIRST_POLL_MS; !job.finished; pause = Math.min(pause * 1.3, SLOWEST_POLL_MS)) {
      onProgress(job);
      await sleep(pause);
      job = await json(get(path));
    }
    // A job that failed with a 503 has that as its result for good, which is no outage.
    if (job.error) throw new Error(job.error.detail);
    return await get(`${path}/result`);
  } finally {
    // This cancels a live job and clears away a finished one.
    remove();
    removeEventListener("pagehide", remove);
  }
}
