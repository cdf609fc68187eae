import { TicketdError } from "../../../client/common/errors.js";

export const MAX_WAIT_MS = 30_000;

export const callerLeft = () => new TicketdError("ABORTED", "the caller has left");

export const waitedTooLong = () =>
  new TicketdError(
    "TOO_MANY_WAITING",
    `the request waited ${MAX_WAIT_MS / 1000} s behind others. Ask for fewer IDs, or add servers`,
  );

/** Counts the requests that wait, for whatever reason, against one limit for the whole server. */
export class WaitLimit {
  readonly #limit: number;
  #size = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get size(): number {
    return this.#size;
  }

  /** Starts `wait` if there is room, and holds a place until it settles. */
  async admit<T>(wait: () => Promise<T>): Promise<T> {
    if (this.#size >= this.#limit) {
      throw new TicketdError(
        "TOO_MANY_WAITING",
        `${this.#limit} requests are waiting already, the limit of --max-waiting. ` +
          "Try another server, or again later",
      );
    }
    this.#size++;
    try {
      return await wait();
    } finally {
      this.#size--;
    }
  }
}
