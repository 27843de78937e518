// Long calls, as jobs that report their progress and can be cancelled.

import { borrowing, call, pause, Problem } from "./api.js";

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 250;
// Quick work then takes one round trip, and only slow work becomes a job.
const PREFER = "respond-async, wait=1";

const pathOf = (job) => `jobs/${job.job_id}`;
const isLive = (job) => ["queued", "running"].includes(job.status);

/** The call's result. `undo` gets a result that came too late for a cancellation to stop it. */
export async function runJob(path, body, watch, undo) {
  const answer = await call("POST", path, { body, prefer: PREFER, ...watch });
  // Deleting a job cancels it if it is live, and forgets it otherwise.
  const result = answer.job_id ? await borrowing(pathOf(answer), () => follow(answer, watch)) : answer;
  if (watch.signal.aborted) await undo?.(result);
  watch.signal.throwIfAborted();
  return result;
}

async function follow(job, { signal, report }) {
  let wait = FIRST_PAUSE_MS;
  do {
    if (job.status === "queued") report("waiting for a free worker");
    else report(job.stage || "working", job.progress || undefined);
    await pause(wait);
    wait = Math.min(1.1 * wait, LONGEST_PAUSE_MS);
    job = await call("GET", pathOf(job));
  } while (isLive(job) && !signal.aborted);
  if (job.status === "succeeded") return job.result;
  signal.throwIfAborted();
  throw new Problem(job.error ?? { status: 409, detail: "The job was cancelled on the server." });
}
