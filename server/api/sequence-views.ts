// The sequences that a server reports on, in its status, its metrics and its page.
import { setImmediate as turn } from "node:timers/promises";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { Definition } from "../core/protocol/definition.js";
import { describeProblem, type SequenceProblem } from "../core/protocol/problem.js";
import type { IssuerStatus } from "../core/serving/sequence-issuer.js";

/** Bounds the status message, and the number of series in the metrics. */
const MAX_SEQUENCES = 1000;
/** Calls are answered between slices, so that many sequences do not hold them up. */
const SLICE = 200;

export interface SequenceView extends IssuerStatus {
  readonly name: string;
  readonly definition: Definition;
  readonly retired: boolean;
  readonly lastUsedMs: number;
}

/** Those that the server has been asked for, or has found to be in trouble. It asks no node. */
export async function surveySequences(
  issuer: IssuerRegistry,
  isShown: (name: string) => boolean = () => true,
): Promise<SequenceView[]> {
  const views: SequenceView[] = [];
  for (const [at, served] of [...issuer.sequences.values()].entries()) {
    if (at % SLICE === SLICE - 1) await turn();
    const { name, current: definition, retired } = served.sequence;
    if (!isShown(name)) continue;
    const view = { ...served.status(), name, definition, retired, lastUsedMs: served.lastUsedMs };
    if (view.lastUsedMs > -Infinity || urgencyOf(view) > 0 || retired) views.push(view);
  }
  return views;
}

/** Ordered and gapless sequences have none by design, so a reserve of 0 is no trouble there. */
export function hasReserve({ snowflake, autoIncrement }: SequenceView): boolean {
  return (snowflake ?? autoIncrement) !== undefined;
}

/** Nothing is asked of a retired sequence, so nothing is wrong with it. */
export function urgencyOf({ verdict, retired }: SequenceView): number {
  return retired ? 0 : { ok: 0, warning: 1, blocked: 2 }[verdict.state];
}

/** Those in trouble come before the most recently used, so that the limit hides no problem. */
export function mostTelling(views: readonly SequenceView[]): SequenceView[] {
  const usedMs = ({ lastUsedMs }: SequenceView) => Math.max(0, lastUsedMs);
  return views
    .filter(({ retired }) => !retired)
    .sort((a, b) => urgencyOf(b) - urgencyOf(a) || usedMs(b) - usedMs(a))
    .slice(0, MAX_SEQUENCES);
}

/** For a report that lists the problems of the nodes by themselves. */
export function describeWithoutCauses(problem: SequenceProblem): string {
  return describeProblem({ ...problem, causes: undefined });
}
