import type { TicketdError } from "../../../../client/common/errors.js";
import type { Question } from "../../protocol/acceptor.js";
import type { Share } from "../../quorum/line.js";
import type { Advanced, Asker, Assigned } from "./numbers.js";
import type { ScopeView } from "./scope-view.js";

export interface Assignment {
  readonly scope: string;
  readonly key: string;
  readonly period: string;
  /** The caller named the period, so a number in another one is no answer. */
  readonly dateGiven: boolean;
}

export interface Advance {
  readonly scope: string;
  readonly past: bigint;
  readonly period: string;
}

export interface Waiting<Result> {
  readonly asker: Asker;
  readonly sinceMs: number;
  readonly settle: (result: Result | TicketdError) => void;
}

export interface AssignTask extends Assignment, Waiting<Assigned> {
  readonly type: "assign";
  /** A round has proposed a number for it, which a later round may find decided. */
  proposed?: boolean;
}

export interface AdvanceTask extends Advance, Waiting<Advanced> {
  readonly type: "advance";
  /** The highest number when a round first took it on. */
  before?: bigint;
}

export interface LookTask extends Question, Waiting<ScopeView> {
  readonly type: "look";
}

export type Task = AssignTask | AdvanceTask | LookTask;

export function questionOf({ scope, calls: tasks }: Share<Task>): Question {
  const [keys, periods] = [new Set<string>(), new Set<string>()];
  for (const task of tasks) {
    if (task.type === "assign") keys.add(task.key);
    if (task.type !== "look") periods.add(task.period);
    else {
      for (const key of task.keys) keys.add(key);
      for (const period of task.periods) periods.add(period);
    }
  }
  return { scope, keys: [...keys], periods: [...periods] };
}
