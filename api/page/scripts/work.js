// The one job at a time, with its progress bar, its cancel button and its error.

import { runJob } from "./api.js";
import { byId, tell } from "./dom.js";

let running = null;

export function cancelWork() {
  running?.abort();
  running = null;
  if (byId("working").contains(document.activeElement)) byId("run").focus();
  byId("working").hidden = true;
  tell(byId("error"), null);
}

/** The result as a Blob, or null after a failure or a cancellation. */
export async function work(title, request) {
  cancelWork();
  const { signal } = (running = new AbortController());
  const show = (job) => {
    byId("status").textContent = job.status === "queued" ? "Waiting for a worker…" : `${title}…`;
    if (job.progress) byId("progress").value = job.progress;
    else byId("progress").removeAttribute("value");
  };
  show({});
  byId("working").hidden = false;
  const [answer] = await Promise.allSettled([runJob(request, signal, show)]);
  if (signal.aborted) return null;
  cancelWork();
  if (answer.reason) {
    tell(byId("error"), answer.reason.message);
    byId("error").scrollIntoView({ block: "nearest" });
  }
  return answer.value ?? null;
}

byId("cancel").onclick = cancelWork;
