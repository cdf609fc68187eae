// What a template needs to know of its sequence.
import { TicketdError } from "../../common/errors.js";
import { MAX_ID } from "../../common/limits.js";
import { DEFAULT_LAYOUT, type SnowflakeBits, totalBits } from "../layout.js";
import type { Dated, DayRule } from "./periods.js";

/** A sequence as the sequences file has it, with its present maximum. */
export interface TemplateSpec {
  readonly template: string;
  readonly strategy: "snowflake" | "auto-increment" | "ordered" | "gapless";
  readonly start?: bigint;
  readonly max?: bigint;
  readonly bits?: SnowflakeBits;
  readonly dated?: Dated & DayRule & { readonly digits?: number };
  /** Of a gapless sequence that is not dated. */
  readonly zone?: string;
}

interface CountingMessage {
  readonly start?: bigint;
  readonly max?: bigint;
  readonly dated?: DayRule & { readonly period: number; digits?: number; yearStarts?: string };
  readonly zone?: string;
}

/** A sequence as `admin.getSequence` gives it. */
export interface SequenceMessage {
  readonly template?: string;
  readonly snowflake?: { readonly bits?: SnowflakeBits };
  readonly autoIncrement?: CountingMessage;
  readonly ordered?: CountingMessage;
  readonly gapless?: CountingMessage;
}

export type TemplatedSequence = TemplateSpec | SequenceMessage;

export interface Shape {
  readonly template: string;
  /** The range of the number that a text shows. */
  readonly min: bigint;
  readonly max: bigint;
  readonly scoped: boolean;
  readonly dated?: Dated;
  readonly days: DayRule;
  /** Dated and ordered: an ID is its date times this, plus the number. */
  readonly periodSize?: bigint;
}

export function shapeOf(sequence: TemplatedSequence): Shape {
  const spec = "strategy" in sequence ? sequence : specOf(sequence);
  const { template, strategy, start = 1n, max = MAX_ID, bits = DEFAULT_LAYOUT.bits, dated } = spec;
  const shape = {
    template,
    min: start,
    max,
    scoped: strategy === "gapless",
    dated,
    days: dated ?? spec,
  };
  if (strategy === "snowflake") {
    return { ...shape, min: 0n, max: 2n ** BigInt(totalBits(bits)) - 1n };
  }
  if (!dated || shape.scoped) return shape;
  const periodSize = 10n ** BigInt(dated.digits ?? 6);
  return { ...shape, min: 1n, max: periodSize - 1n, periodSize };
}

/** By the numbers of the API's `DatingPeriod`. The codec loads no generated code. */
const PERIODS = [undefined, "day", "month", "year"] as const;

export function datedOf(counting: CountingMessage | undefined): TemplateSpec["dated"] {
  const dated = counting?.dated;
  const period = PERIODS[dated?.period ?? 0];
  return period && { ...dated, period };
}

function specOf(message: SequenceMessage): TemplateSpec {
  const { template, snowflake, autoIncrement, ordered, gapless } = message;
  const counting = autoIncrement ?? ordered ?? gapless;
  const dated = datedOf(counting);
  if (template === undefined || !(snowflake ?? counting) || (counting?.dated && !dated)) {
    throw new TicketdError(
      "INVALID_ARGUMENT",
      "give a sequence that has a template, as `admin.getSequence` returns it",
    );
  }
  if (!counting) return { template, strategy: "snowflake", bits: snowflake?.bits };
  const strategy = gapless ? "gapless" : ordered ? "ordered" : "auto-increment";
  return { ...counting, template, strategy, dated };
}
