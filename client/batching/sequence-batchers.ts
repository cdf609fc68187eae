import type { TicketdError } from "../common/errors.js";
import { checkName } from "../common/limits.js";

/** A batcher for each sequence that is in use. Each says when it has closed for lack of calls. */
export class SequenceBatchers<Batcher extends { close(error: TicketdError): void }> {
  readonly #make: (sequence: string, onIdle: () => void) => Batcher;
  readonly #batchers = new Map<string, Batcher>();
  #closed: TicketdError | undefined;

  constructor(make: (sequence: string, onIdle: () => void) => Batcher) {
    this.#make = make;
  }

  of(sequence: string): Batcher {
    return this.#batchers.get(sequence) ?? this.#open(sequence);
  }

  close(error: TicketdError): void {
    this.#closed = error;
    for (const batcher of this.#batchers.values()) batcher.close(error);
    this.#batchers.clear();
  }

  #open(sequence: string): Batcher {
    if (this.#closed) throw this.#closed;
    checkName(sequence);
    const batcher = this.#make(sequence, () => this.#batchers.delete(sequence));
    this.#batchers.set(sequence, batcher);
    return batcher;
  }
}
