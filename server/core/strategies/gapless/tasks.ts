import type { TicketdError } from "../../../../client/common/errors.js";
import type { Question } from "../../protocol/acceptor.js";
import { callerLeft, MAX_WAIT_MS, waitedTooLong } from "../../serving/wait-limit.js";
import type { Advanced, Asker, Assigned } from "./numbers.js";
import type { ScopeView } from "./scope-view.js";

/** A round must fit well within the second that a node gets for a statement. */
const MAX_ROUND_TASKS = 1000;
const MAX_ROUND_SCOPES = 500;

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

/** The tasks of one scope that a round takes on. */
export interface Turn {
  readonly scope: string;
  readonly tasks: readonly Task[];
}

export function questionOf({ scope, tasks }: Turn): Question {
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

interface Line {
  readonly tasks: Set<Task>;
  /** The races that the scope has lost in a row. */
  lost: number;
  paused: boolean;
}

/** The tasks that wait, in a line for each scope. A scope with none takes no memory. */
export class TaskQueue {
  readonly #lines = new Map<string, Line>();

  add(task: Task): void {
    const line = this.#lines.get(task.scope) ?? { tasks: new Set(), lost: 0, paused: false };
    this.#lines.set(task.scope, line);
    line.tasks.add(task);
  }

  hasTurn(): boolean {
    for (const { paused } of this.#lines.values()) if (!paused) return true;
    return false;
  }

  /** What fits in a round. A scope that gets a turn goes to the back, so a busy one starves no other. */
  nextTurns(nowMs: number): Turn[] {
    const turns: Turn[] = [];
    let room = MAX_ROUND_TASKS;
    for (const [scope, line] of this.#lines) {
      if (room === 0 || turns.length === MAX_ROUND_SCOPES) break;
      if (line.paused) continue;
      const tasks = [];
      for (const task of line.tasks) {
        if (tasks.length === room) break;
        if (task.asker.cancelled) this.fail(task, callerLeft());
        else if (nowMs - task.sinceMs >= MAX_WAIT_MS) this.fail(task, waitedTooLong());
        else tasks.push(task);
      }
      room -= tasks.length;
      if (tasks.length > 0) turns.push({ scope, tasks });
    }
    for (const { scope } of turns) {
      const line = this.#lines.get(scope);
      if (line && this.#lines.delete(scope)) this.#lines.set(scope, line);
    }
    return turns;
  }

  /** Takes out a task that has got its result. */
  remove(task: Task): void {
    const line = this.#lines.get(task.scope);
    if (!line?.tasks.delete(task)) return;
    line.lost = 0;
    if (line.tasks.size === 0) this.#lines.delete(task.scope);
  }

  /** Keeps a scope that lost a race out of the rounds. Returns how many it has lost in a row. */
  pause(scope: string): number {
    const line = this.#lines.get(scope);
    if (!line) return 0;
    line.paused = true;
    return ++line.lost;
  }

  resume(scope: string): void {
    const line = this.#lines.get(scope);
    if (line) line.paused = false;
  }

  fail(task: Task, error: TicketdError): void {
    this.remove(task);
    task.settle(error);
  }

  failAll(error: TicketdError, types: readonly Task["type"][] = ["assign", "advance", "look"]) {
    for (const { tasks } of this.#lines.values()) {
      for (const task of tasks) if (types.includes(task.type)) this.fail(task, error);
    }
  }
}
