// The sequences that a server reports on, in its status, its metrics and its page.
import { setImmediate as turn } from "node:timers/promises";
import { quote } from "../../client/common/errors.js";
import type { GaplessStatus } from "../../proto/index.js";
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

/** The verdict on a sequence as the nodes hold it. It is kept small, as there may be 100,000. */
export type Finding = Pick<
  SequenceView,
  "definition" | "retired" | "verdict" | "gapless" | "snowflake"
>;

const UNUSED = {
  issued: 0,
  reservations: 0,
  reserveSeconds: 0,
  highest: 0n,
  lastUsedMs: -Infinity,
};

export interface Selection {
  readonly isShown?: (name: string) => boolean;
  /** Picks sequences that are well, and that this server was never asked for, or that are retired. */
  readonly isSought?: (name: string) => boolean;
}

/** The sequences that the server has been asked for, and all that are in trouble. */
export async function viewSequences(
  { sequences }: IssuerRegistry,
  findings: ReadonlyMap<string, Finding>,
  { isShown = () => true, isSought = () => false }: Selection = {},
): Promise<SequenceView[]> {
  const views: SequenceView[] = [];
  for (const [at, served] of [...sequences.values()].entries()) {
    if (at % SLICE === SLICE - 1) await turn();
    const { name, current: definition, retired } = served.sequence;
    if (!isShown(name)) continue;
    const own = { ...served.status(), name, definition, retired, lastUsedMs: served.lastUsedMs };
    // An issuer hears all that the survey reads, but keeps no note of a pause.
    const { verdict } = findings.get(name) ?? own;
    const isPaused = verdict.problems.some(({ code }) => code === "lowering-unfinished");
    const view = isPaused ? { ...own, verdict } : own;
    if (view.lastUsedMs > -Infinity || urgencyOf(view) > 0 || isSought(name)) views.push(view);
  }
  for (const [name, found] of findings) {
    const isTold = urgencyOf(found) > 0 || isSought(name);
    if (isTold && !sequences.has(name) && isShown(name)) views.push({ ...UNUSED, ...found, name });
  }
  return views;
}

/** Ordered and gapless sequences have none by design, so a reserve of 0 is no trouble there. */
export function hasReserve({ snowflake, autoIncrement }: SequenceView): boolean {
  return (snowflake ?? autoIncrement) !== undefined;
}

/** Nothing is asked of a retired sequence, so nothing is wrong with it. */
export function urgencyOf({ verdict, retired }: Pick<SequenceView, "verdict" | "retired">): number {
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

export function describeFullest({ highest, fullestScope }: GaplessStatus): string {
  return `gapless, at ${highest}${fullestScope ? ` in scope ${quote(fullestScope)}` : ""}`;
}
