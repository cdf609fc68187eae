import { setImmediate as turn } from "node:timers/promises";
import { type SequenceView, viewsOf } from "../api/sequence-views.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";

/** Calls are answered between slices, so that many sequences do not hold them up. */
const SLICE = 200;

export async function surveySequences(issuer: IssuerRegistry): Promise<SequenceView[]> {
  const views: SequenceView[] = [];
  for (const view of viewsOf(issuer)) if (views.push(view) % SLICE === 0) await turn();
  return views;
}

/** Ordered and gapless sequences have none by design, so a reserve of 0 is no trouble there. */
export function hasReserve({ snowflake, autoIncrement }: SequenceView): boolean {
  return (snowflake ?? autoIncrement) !== undefined;
}
