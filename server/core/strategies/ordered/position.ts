import { TicketdError } from "../../../../client/common/errors.js";
import type { ServerTime } from "../../cluster/server-time.js";
import { CLOCK_TOLERANCE_MS } from "../../protocol/clock.js";
import { larger } from "../../protocol/records.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import { exhausted } from "../counting.js";
import { type DatedRange, rangeAt } from "./dating.js";
import type { OrderedDefinition } from "./definition.js";

/** The values that a round may ask for: those above `above`, up to `limit`. */
export interface Bounds {
  readonly above: bigint;
  readonly limit: bigint;
  /** A node grants them only once its own clock has reached this. */
  readonly notBeforeMs: number;
}

/** How far an ordered sequence has come, as far as one server has heard. */
export class Position {
  readonly #sequence: FollowedSequence<OrderedDefinition>;
  readonly #time: ServerTime;
  #highest: bigint;

  constructor(sequence: FollowedSequence<OrderedDefinition>, time: ServerTime) {
    this.#sequence = sequence;
    this.#time = time;
    this.#highest = sequence.created.start - 1n;
  }

  get highest(): bigint {
    return this.#highest;
  }

  /** Returns false for a mark of a date that has not come: asking above it would spend that date. */
  hear(mark: bigint): boolean {
    const latest = this.#rangeAt(this.#time.nowMs() + CLOCK_TOLERANCE_MS);
    if (latest && mark > latest.limit) return false;
    this.#highest = larger(this.#highest, mark);
    return true;
  }

  bounds(): Bounds {
    const period = this.#period();
    if (!period) return { above: this.#highest, limit: this.#sequence.current.max, notBeforeMs: 0 };
    return {
      above: larger(this.#highest, period.floor),
      limit: period.limit,
      notBeforeMs: period.startMs,
    };
  }

  exhaustedError(): TicketdError {
    const { above, limit } = this.bounds();
    const period = this.#period();
    if (!period) return exhausted(this.#sequence.current, limit - above);
    return new TicketdError(
      "SEQUENCE_EXHAUSTED",
      `sequence "${this.#sequence.name}" has ${larger(0n, limit - above)} numbers left for ${period.date}. ` +
        `The next ones begin at ${new Date(period.endMs).toISOString()}. For more, create a sequence with more --digits`,
    );
  }

  /** Now's, unless a server whose clock is a little ahead has begun the next: dates never go back. */
  #period(): DatedRange | undefined {
    const nowMs = this.#time.nowMs();
    const period = this.#rangeAt(nowMs);
    return period && this.#highest > period.limit
      ? this.#rangeAt(nowMs + CLOCK_TOLERANCE_MS)
      : period;
  }

  #rangeAt(timeMs: number): DatedRange | undefined {
    const { dated } = this.#sequence.created;
    return dated && rangeAt(dated, timeMs);
  }
}
