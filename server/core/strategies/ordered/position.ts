import type { ServerTime } from "../../cluster/server-time.js";
import { CLOCK_TOLERANCE_MS } from "../../protocol/clock.js";
import { problem, ProblemError, type SequenceProblem } from "../../protocol/problem.js";
import { larger } from "../../protocol/records.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import { type DatedRange, rangeAt } from "./dating.js";
import type { OrderedDefinition } from "./definition.js";

/** The values that a round may ask for: those above `above`, up to `limit`. */
export interface Bounds {
  readonly above: bigint;
  readonly limit: bigint;
  /** A node grants them only once its own clock has reached this. */
  readonly notBeforeMs: number;
}

export function exhaustionOf(
  { name: sequence, max }: OrderedDefinition,
  range: DatedRange | undefined,
  left: bigint,
): SequenceProblem {
  return range
    ? problem("period-exhausted", { sequence, left, date: range.date, endMs: range.endMs })
    : problem("exhausted", { sequence, left, max });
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

  exhaustedError(): ProblemError {
    const { above, limit } = this.bounds();
    const left = larger(0n, limit - above);
    return new ProblemError(exhaustionOf(this.#sequence.current, this.#period(), left));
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
