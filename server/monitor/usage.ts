import { Histogram } from "prom-client";
import { ANONYMOUS } from "../api/caller.js";
import type { CallObserver } from "../api/calls.js";

/** Beyond this many pairs of caller and sequence, a caller's further sequences are counted as one. */
const MAX_PAIRS = 1000;
const OTHER_SEQUENCES = "(other)";
/** A full table makes room at most this often, by dropping the pairs unused since the last time. */
const SWEEP_MS = 600_000;
/** A larger request may wait by design, for a Snowflake clock or for a reservation of its own. */
const MAX_SMALL_COUNT = 1000;

export interface Use {
  readonly caller: string;
  readonly sequence: string;
  readonly issued: number;
}

/** The calls of one caller that failed for one reason. */
export interface Failure {
  readonly caller: string;
  readonly reason: string;
  readonly count: number;
  /** Of the last one. A wrong token has no name, so its address is all that tells who sent it. */
  readonly peer: string | undefined;
  readonly atMs: number;
}

interface Tally {
  issued: number;
  issuedAtSweep: number;
}

/** Who has drawn how many IDs of what, and whose calls have failed, in bounded memory. */
export class Usage implements CallObserver {
  readonly latency = new Histogram({
    name: "ticketd_request_duration_seconds",
    help: "From arrival to answer",
    labelNames: ["method", "size"],
    buckets: [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10],
    registers: [],
  });
  /** How many calls have succeeded, by caller. */
  readonly answers = new Map<string, number>();
  /** Callers and reasons are both bounded. */
  readonly #failures = new Map<string, Failure>();
  readonly #byCaller = new Map<string, Map<string, Tally>>();
  #pairs = 0;
  #sweptAtMs = -Infinity;
  readonly #monotonicMs: () => number;

  constructor(monotonicMs: () => number) {
    this.#monotonicMs = monotonicMs;
  }

  answered(method: string, seconds: number, caller: string, { count = 1 }): void {
    this.latency.observe({ method, size: count > MAX_SMALL_COUNT ? "bulk" : "small" }, seconds);
    this.answers.set(caller, (this.answers.get(caller) ?? 0) + 1);
  }

  issued(caller: string, sequence: string, count: number): void {
    const tally = this.#byCaller.get(caller)?.get(sequence) ?? this.#tallyFor(caller, sequence);
    tally.issued += count;
  }

  failed(reason: string, caller = ANONYMOUS.name, peer?: string): void {
    const key = `${reason} ${caller}`;
    const count = (this.#failures.get(key)?.count ?? 0) + 1;
    this.#failures.set(key, { caller, reason, count, peer, atMs: this.#monotonicMs() });
  }

  failures(): (Failure & { ageMs: number })[] {
    const nowMs = this.#monotonicMs();
    return [...this.#failures.values()].map((one) => ({ ...one, ageMs: nowMs - one.atMs }));
  }

  list(): Use[] {
    return [...this.#byCaller].flatMap(([caller, tallies]) =>
      [...tallies].map(([sequence, { issued }]) => ({ caller, sequence, issued })),
    );
  }

  #tallyFor(caller: string, sequence: string): Tally {
    if (this.#pairs >= MAX_PAIRS) this.#sweep();
    const name = this.#pairs < MAX_PAIRS ? sequence : OTHER_SEQUENCES;
    const tallies = this.#byCaller.get(caller) ?? new Map<string, Tally>();
    const tally = tallies.get(name) ?? { issued: 0, issuedAtSweep: 0 };
    if (!tallies.has(name)) this.#pairs++;
    this.#byCaller.set(caller, tallies.set(name, tally));
    return tally;
  }

  #sweep(): void {
    const nowMs = this.#monotonicMs();
    if (nowMs - this.#sweptAtMs < SWEEP_MS) return;
    this.#sweptAtMs = nowMs;
    for (const [caller, tallies] of this.#byCaller) {
      for (const [sequence, tally] of tallies) {
        if (tally.issued === tally.issuedAtSweep && tallies.delete(sequence)) this.#pairs--;
        tally.issuedAtSweep = tally.issued;
      }
      if (tallies.size === 0) this.#byCaller.delete(caller);
    }
  }
}
