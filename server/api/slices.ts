import { performance, setImmediate } from "../../client/common/real-time.js";
import { asTicketdError } from "../core/serving/sequence-issuer.js";
import { callerLeft } from "../core/serving/wait-limit.js";
import type { Asker } from "./asker.js";

/** The longest that other calls wait for a slice, give or take one item. */
const SLICE_MS = 0.25;

/** Works until the time given, and returns whether it has finished. */
type Job = (untilMs: number) => boolean;

/**
 * Does long lists of work a slice in each turn of the event loop, with callers taking turns. One
 * secret takes about 0.1 ms to write or to read, so a thousand at once would hold up every call.
 */
export class Slices {
  /** The caller whose turn is next comes first. */
  readonly #jobsByCaller = new Map<string, Job[]>();

  async map<Item, Result>(
    items: readonly Item[],
    asker: Asker,
    work: (item: Item) => Result,
  ): Promise<Result[]> {
    if (items.length <= 1) return items.map(work);
    const results: Result[] = [];
    return new Promise((resolve, reject) => {
      this.#add(asker.caller, (untilMs) => {
        try {
          if (asker.cancelled) throw callerLeft();
          do results.push(work(items[results.length] as Item));
          while (results.length < items.length && performance.now() < untilMs);
          if (results.length < items.length) return false;
          resolve(results);
        } catch (error) {
          reject(asTicketdError(error));
        }
        return true;
      });
    });
  }

  #add(caller: string, job: Job): void {
    if (this.#jobsByCaller.size === 0) setImmediate(this.#runSlice);
    const jobs = this.#jobsByCaller.get(caller) ?? [];
    jobs.push(job);
    this.#jobsByCaller.set(caller, jobs);
  }

  readonly #runSlice = (): void => {
    const untilMs = performance.now() + SLICE_MS;
    // A caller that is put back goes to the end, where this loop meets it again.
    for (const [caller, jobs] of this.#jobsByCaller) {
      if (jobs[0]?.(untilMs)) jobs.shift();
      this.#jobsByCaller.delete(caller);
      if (jobs.length > 0) this.#jobsByCaller.set(caller, jobs);
      if (performance.now() >= untilMs) break;
    }
    if (this.#jobsByCaller.size > 0) setImmediate(this.#runSlice);
  };
}
