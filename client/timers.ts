import { Alarm } from "./common/alarm.js";
import type { Timer } from "./failover/runtime.js";

/**
 * Timers that are cheap to set and cancel. Each request sets one, which hardly ever fires, and with
 * Node's own that would take a twentieth of a lone caller's time.
 */
export class Timers {
  /** In no order. Not a Set, which V8 rebuilds each time that it empties. */
  readonly #pending: PendingTimer[] = [];
  readonly #alarm = new Alarm(() => this.#fireDue());

  /** The timer keeps the process alive until it fires or is cancelled. */
  after(delayMs: number, action: () => void): Timer {
    const timer = new PendingTimer(this, performance.now() + delayMs, action);
    timer.place = this.#pending.push(timer) - 1;
    this.#alarm.keepAlive(true);
    this.#alarm.ringBy(timer.dueMs);
    return timer;
  }

  /** Returns whether the timer was still pending. */
  remove(timer: PendingTimer): boolean {
    const pending = this.#pending;
    if (pending[timer.place] !== timer) return false;
    const last = pending.pop() as PendingTimer;
    if (last !== timer) pending[(last.place = timer.place)] = last;
    if (pending.length === 0) this.#alarm.keepAlive(false);
    return true;
  }

  #fireDue(): void {
    const nowMs = performance.now();
    const due = this.#pending.filter(({ dueMs }) => dueMs <= nowMs);
    try {
      // One action may cancel another's timer.
      for (const timer of due.sort((a, b) => a.dueMs - b.dueMs)) {
        if (this.remove(timer)) timer.action();
      }
    } finally {
      this.#alarm.ringBy(this.#pending.reduce((ms, { dueMs }) => Math.min(ms, dueMs), Infinity));
    }
  }
}

class PendingTimer implements Timer {
  readonly dueMs: number;
  readonly action: () => void;
  /** Its index among the pending ones. */
  place = 0;
  readonly #timers: Timers;

  constructor(timers: Timers, dueMs: number, action: () => void) {
    this.#timers = timers;
    this.dueMs = dueMs;
    this.action = action;
  }

  cancel(): void {
    this.#timers.remove(this);
  }
}
