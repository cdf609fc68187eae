import { TicketdError } from "../../../client/common/errors.js";

export const MAX_WAIT_MS = 30_000;
/** One sequence or caller may hold this many places for each that it leaves free: four fifths at most. */
const HELD_PER_FREE = 4;

export const callerLeft = () => new TicketdError("ABORTED", "the caller has left");

export const waitedTooLong = () =>
  new TicketdError(
    "TOO_MANY_WAITING",
    `the request waited ${MAX_WAIT_MS / 1000} s behind others. Ask for fewer IDs, or add servers`,
  );

/** Whose share of the places a request takes. */
export interface Shares {
  readonly sequence?: string;
  readonly caller?: string;
}

/**
 * Counts the requests that wait, for whatever reason, against one limit for the whole server. The more
 * places a sequence or a caller holds, the more it must leave, so there is room for one that has none.
 */
export class WaitLimit {
  readonly #limit: number;
  readonly #held = new Map<string, number>();
  #size = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get size(): number {
    return this.#size;
  }

  /** Starts `wait` if there is room, and holds a place until it settles. */
  async admit<T>(wait: () => Promise<T>, { sequence, caller }: Shares = {}): Promise<T> {
    const holders = [];
    if (sequence !== undefined) holders.push(`sequence ${sequence}`);
    if (caller !== undefined) holders.push(`caller ${caller}`);
    const freeAfter = this.#limit - this.#size - 1;
    const greedy = holders.find((one) => (this.#held.get(one) ?? 0) > HELD_PER_FREE * freeAfter);
    if (freeAfter < 0 || greedy) throw this.#refusal(freeAfter < 0 ? undefined : greedy);
    this.#count(holders, 1);
    try {
      return await wait();
    } finally {
      this.#count(holders, -1);
    }
  }

  #count(holders: readonly string[], by: number): void {
    this.#size += by;
    for (const holder of holders) {
      const held = (this.#held.get(holder) ?? 0) + by;
      if (held > 0) this.#held.set(holder, held);
      else this.#held.delete(holder);
    }
  }

  #refusal(greedy: string | undefined): TicketdError {
    const what = greedy
      ? `${this.#held.get(greedy) ?? 0} requests of this ${greedy.split(" ", 1).join()} are waiting already, its share`
      : `${this.#limit} requests are waiting already, the limit`;
    return new TicketdError(
      "TOO_MANY_WAITING",
      `${what} of --max-waiting. Try another server, or again later`,
    );
  }
}
