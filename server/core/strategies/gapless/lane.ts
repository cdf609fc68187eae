import type { JobLimiter } from "../../job-limiter.js";
import type { Reply } from "./poll.js";

/** A node that falls further behind misses the oldest, and gets them by levelling. */
const MAX_WAITING = 8;

interface Waiting {
  readonly run: () => Promise<void>;
  readonly skip: () => void;
  readonly isWanted: () => boolean;
}

/**
 * Sends one node the writes of a sequence, one at a time and in order. Otherwise the slowest node
 * would get a round's promise before the accept of the round before, and refuse that.
 */
export class Lane {
  readonly #limiter: JobLimiter;
  #waiting: Waiting[] = [];
  #busy = false;

  constructor(limiter: JobLimiter) {
    this.#limiter = limiter;
  }

  /** The statement must not reject. It is skipped if it is no longer wanted when its turn comes. */
  send<T>(statement: () => Reply<T>, isWanted = () => true): Reply<T> {
    return new Promise((resolve) => {
      const skip = () => resolve({ refused: "behind" });
      this.#waiting.push({ run: () => statement().then(resolve), skip, isWanted });
      if (this.#waiting.length > MAX_WAITING) this.#waiting.shift()?.skip();
      this.#sendNext();
    });
  }

  #sendNext(): void {
    if (this.#busy || this.#waiting.length === 0) return;
    this.#busy = true;
    this.#limiter.enqueue(async () => {
      const next = this.#waiting.shift();
      if (next?.isWanted()) await next.run();
      else next?.skip();
      this.#busy = false;
      this.#sendNext();
    });
  }
}
