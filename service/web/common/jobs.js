// Long calls, as jobs that report their progress and can be cancelled.

import { call, discard, Problem } from "./api.js";

const FIRST_PAUSE_MS = 30;
const LONGEST_PAUSE_MS = 400;
const isLive = (job) => ["queued", "running"].includes(job.status);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The job's result. `undo` gets a result that came too late for a cancellation to stop it. */
export async function runJob(path, body, { signal, report }, undo) {
  const { job_id } = await call("POST", path, { query: { async: true }, body, signal, report });
  const jobPath = `jobs/${job_id}`;
  let job = await call("GET", jobPath);
  for (let ms = FIRST_PAUSE_MS; isLive(job) && !signal.aborted; ms *= 1.25) {
    if (job.status === "queued") report("waiting for a free worker");
    else report(job.stage ?? "working", job.progress);
    await pause(Math.min(ms, LONGEST_PAUSE_MS));
    job = await call("GET", jobPath);
  }
  // This cancels a live job, and forgets an ended one.
  discard(jobPath);
  if (signal.aborted && job.status === "succeeded") await undo?.(job.result);
  signal.throwIfAborted();
  if (job.status === "succeeded") return job.result;
  throw new Problem(job.error ?? { status: 409, detail: "The job was cancelled on the server." });
}
