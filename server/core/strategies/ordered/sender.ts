import type { JobLimiter } from "../../job-limiter.js";

/** One node's part in a round. */
export interface Ballot {
  /** Whether the round still waits for it. */
  isAwaited(): boolean;
  /** It must not reject. */
  send(): Promise<void>;
}

/**
 * Keeps one statement of a sequence in flight on a node, and sends only the newest that waits. One
 * whose round is over goes behind all that are still awaited.
 */
export class Sender {
  readonly #limiter: JobLimiter;
  #waiting: Ballot | undefined;
  #inFlight = false;
  #deferred = false;

  constructor(limiter: JobLimiter) {
    this.#limiter = limiter;
  }

  send(ballot: Ballot): void {
    this.#waiting = ballot;
    this.#deferred = false;
    if (!this.#inFlight) this.#limiter.enqueue(this.#sendNewest);
  }

  readonly #sendNewest = async (): Promise<void> => {
    const ballot = this.#waiting;
    if (!ballot) return;
    if (!ballot.isAwaited() && !this.#deferred) {
      this.#deferred = true;
      this.#limiter.defer(this.#sendNewest);
      return;
    }
    this.#waiting = undefined;
    await this.#whileInFlight(ballot);
  };

  async #whileInFlight(ballot: Ballot): Promise<void> {
    this.#inFlight = true;
    await ballot.send();
    this.#inFlight = false;
    if (this.#waiting) this.#limiter.enqueue(this.#sendNewest);
  }
}
