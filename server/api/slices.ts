// Long work is done a slice in each turn of the event loop, with callers taking turns. One secret
// takes about 0.1 ms to write or to read, so a thousand at once would hold up every call.
import { performance, setImmediate } from "../../client/common/real-time.js";
import { asTicketdError } from "../core/serving/sequence-issuer.js";
import { callerLeft } from "../core/serving/wait-limit.js";
import type { Asker } from "./method.js";

/** The longest that other calls wait for a slice, give or take one item. */
const SLICE_MS = 0.25;

/** Works until the time given, and returns true if it has more to do. */
type Job = (untilMs: number) => boolean;

/** The caller whose turn is next comes first. Servers in one process share it, as they do the loop. */
const jobsByCaller = new Map<string, Job[]>();

function inSlices(caller: string, job: Job): void {
  if (jobsByCaller.size === 0) setImmediate(runSlice);
  const jobs = jobsByCaller.get(caller) ?? [];
  jobs.push(job);
  jobsByCaller.set(caller, jobs);
}

function runSlice(): void {
  const untilMs = performance.now() + SLICE_MS;
  // A caller that is put back goes to the end, where this loop meets it again.
  for (const [caller, jobs] of jobsByCaller) {
    if (!jobs[0]?.(untilMs)) jobs.shift();
    jobsByCaller.delete(caller);
    if (jobs.length > 0) jobsByCaller.set(caller, jobs);
    if (performance.now() >= untilMs) break;
  }
  if (jobsByCaller.size > 0) setImmediate(runSlice);
}

export async function mapInSlices<Item, Result>(
  items: readonly Item[],
  asker: Asker,
  work: (item: Item) => Result,
): Promise<Result[]> {
  if (items.length <= 1) return items.map(work);
  const results: Result[] = [];
  return new Promise((resolve, reject) => {
    inSlices(asker.caller, (untilMs) => {
      try {
        if (asker.cancelled) throw callerLeft();
        do results.push(work(items[results.length] as Item));
        while (results.length < items.length && performance.now() < untilMs);
        if (results.length < items.length) return true;
        resolve(results);
      } catch (error) {
        reject(asTicketdError(error));
      }
      return false;
    });
  });
}
