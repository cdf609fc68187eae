// What a verdict on a sequence is made from, and what it says. strategies/judge.ts makes it.
import type { Member, Membership } from "./membership.js";
import type { NodeProblem } from "./node-problem.js";
import type { SequenceProblem } from "./problem.js";

/** The cluster as a server or `ticketd check` finds it. */
export interface Conditions {
  readonly membership: Membership;
  readonly nowMs: number;
  /** The members that are active and take writes. */
  readonly granting: readonly Member[];
  /** The offsets of the members that are not in service, or take no writes. */
  readonly missing: readonly number[];
  /** How many members' clocks are in line with `nowMs`. */
  readonly clocksInLine: number;
  /** Whether `nowMs` may be put into an ID. */
  readonly timeConfirmed: boolean;
  readonly causes: () => readonly NodeProblem[] | undefined;
}

export interface Verdict {
  /** "blocked": it can get no further IDs. A server goes on for as long as its reserve lasts. */
  readonly state: "ok" | "warning" | "blocked";
  /** The blocking ones come first, and the first of them is what a call fails with. */
  readonly problems: readonly SequenceProblem[];
  /** The share of its values or lifetime that is left, from 0 to 1. */
  readonly rangeLeft: number;
}
