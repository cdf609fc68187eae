import { setImmediate as turn } from "node:timers/promises";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { IssuerStatus } from "../core/serving/sequence-issuer.js";
import type { RangeLeft } from "../core/strategies/strategy.js";

/** Calls are answered between slices, so that many sequences do not hold them up. */
const SLICE = 200;

export interface SequenceView extends IssuerStatus {
  readonly name: string;
  readonly lastUsedMs: number;
  readonly rangeLeft: RangeLeft;
}

/** Every sequence that the server has been asked for or cannot serve, but for the retired. */
export async function surveySequences(issuer: IssuerRegistry): Promise<SequenceView[]> {
  const views: SequenceView[] = [];
  for (const [at, served] of [...issuer.sequences.values()].entries()) {
    if (at % SLICE === SLICE - 1) await turn();
    const { sequence, lastUsedMs } = served;
    if (sequence.retired) continue;
    const status = served.status();
    if (lastUsedMs === -Infinity && status.problem === undefined) continue;
    views.push({ name: sequence.name, lastUsedMs, rangeLeft: issuer.rangeLeft(served), ...status });
  }
  return views;
}

/** 2 if the sequence cannot get further IDs, 1 if its range runs low, and 0 if it is well. */
export function urgencyOf({ problem, rangeLeft }: SequenceView): number {
  return problem === undefined ? Number(rangeLeft.warning !== undefined) : 2;
}
