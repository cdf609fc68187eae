import type { Sequence } from "../../../../client/index.js";
import { autoIncrement } from "./auto-increment.js";
import { gapless } from "./gapless.js";
import { ordered } from "./ordered.js";
import { snowflake } from "./snowflake.js";
import type { StrategyFlags } from "./strategy.js";

export const STRATEGIES = { snowflake, "auto-increment": autoIncrement, ordered, gapless };

export type StrategyName = keyof typeof STRATEGIES;

export const STRATEGY_NAMES = Object.keys(STRATEGIES) as StrategyName[];

/** A newer server may have a strategy that this release does not know. */
export function strategyOf(sequence: Sequence): [name: string, strategy?: StrategyFlags] {
  return Object.entries(STRATEGIES).find(([, { field }]) => sequence[field]) ?? ["unknown"];
}
