// The tray at the foot of the window: a line for each job in progress, and for a failure.
// It floats above the page, so that nothing moves under the pointer when a job starts or ends.

import { runJob } from "./api.js";
import { button, byId, element, prose } from "./dom.js";

const WAITING = { queued: "Waiting for a worker…", unreachable: "No connection. Trying again…" };

/** The result as a Blob, or null after a failure or a cancellation. */
export async function work(title, request, controller = new AbortController(), onFailure = complain) {
  const { signal } = controller;
  const status = element("span", { role: "status" });
  const progress = element("progress", { max: 1, ariaLabel: title });
  const line = element("div", { className: "job" }, status, progress, button("Cancel", () => controller.abort()));
  const show = (job) => {
    status.textContent = WAITING[job.status] ?? `${title}…`;
    if (job.progress) progress.value = job.progress;
  };
  show({});
  complain(null);
  byId("working").append(line);
  signal.onabort = () => close(line);
  const [{ value, reason }] = await Promise.allSettled([runJob(request, signal, show)]);
  if (signal.aborted) return null;
  close(line);
  if (reason) onFailure(reason);
  return value ?? null;
}

function close(line) {
  if (line.contains(document.activeElement)) byId("run").focus({ preventScroll: true });
  line.remove();
}

/** Show an Error until it is dismissed or other work starts. */
export function complain(error) {
  const parts = error ? [element("span", {}, prose(error.message)), button("Close", () => complain(null))] : [];
  byId("error").replaceChildren(...parts);
  byId("error").hidden = !error;
}
