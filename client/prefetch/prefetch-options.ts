import * as v from "valibot";
import type { TicketdError } from "../common/errors.js";
import { checkOptions, errorListener, numberFrom, optionsOf } from "../common/option-checks.js";

export interface PrefetchOptions {
  /** How long IDs are kept; 0 is for ever. Default: what the server says, 1,000 for Snowflake. */
  maxAgeMs?: number;
  /** How long the cache should last at the recent rate of use. Default 10,000. */
  aheadMs?: number;
  /**
   * The fewest and the most IDs to hold after a refill. Defaults 100 and 10,000,000. Where the range
   * is small, a server's lower limit wins over both.
   */
  minSize?: number;
  maxSize?: number;
  /** Hears of each refill that fails, which callers of `tryNext` otherwise never do. */
  onError?: (error: TicketdError) => void;
}

const MAX_SIZE = 1_000_000_000;

const PREFETCH = v.pipe(
  optionsOf({
    maxAgeMs: v.optional(numberFrom(0, Infinity)),
    aheadMs: v.nullish(numberFrom(1), 10_000),
    minSize: v.optional(numberFrom(1, MAX_SIZE)),
    maxSize: v.nullish(numberFrom(1, MAX_SIZE), 10_000_000),
    onError: v.optional(errorListener),
  } satisfies Record<keyof PrefetchOptions, v.GenericSchema>),
  v.forward(
    v.check(({ minSize = 1, maxSize }) => minSize <= maxSize, "must be from 1 to maxSize"),
    ["minSize"],
  ),
);

export type PrefetchSettings = v.InferOutput<typeof PREFETCH>;

export const prefetchSettingsOf = (options: PrefetchOptions) => checkOptions(PREFETCH, options);
