import type { JobLimiter } from "../../job-limiter.js";

/** One node's part in a round. */
export interface Statement {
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
  #waiting: Statement | undefined;
  #inFlight = false;
  #deferred = false;

  constructor(limiter: JobLimiter) {
    this.#limiter = limiter;
  }

  send(statement: Statement): void {
    this.#waiting = statement;
    this.#deferred = false;
    this.#queueWaiting();
  }

  readonly #sendNewest = async (): Promise<void> => {
    const statement = this.#waiting;
    if (!statement) return;
    if (!statement.isAwaited() && !this.#deferred) {
      this.#deferred = true;
      this.#limiter.defer(this.#sendNewest);
      return;
    }
    this.#waiting = undefined;
    this.#inFlight = true;
    await statement.send();
    this.#inFlight = false;
    this.#queueWaiting();
  };

  #queueWaiting(): void {
    if (this.#waiting && !this.#inFlight) this.#limiter.enqueue(this.#sendNewest);
  }
}
