import { type Calendar, periodAt } from "../../../../client/common/calendar.js";
import { middleClockMs } from "../../protocol/clock.js";
import { ProblemError } from "../../protocol/problem.js";
import { noMajority, type Quorum } from "../../quorum/quorum.js";
import type { ServingContext } from "../../serving/sequence-issuer.js";
import { clockProblem } from "../majority.js";
import type { GaplessDefinition } from "./definition.js";
import { presentPeriod } from "./fullest.js";

/** Both are from one reading of the clock. */
export interface Day {
  readonly period: string;
  readonly date: string;
}

/** The day and the period of a call that brings no date. */
export class Today {
  readonly #definition: GaplessDefinition;
  readonly #quorum: Quorum;
  readonly #context: ServingContext;
  readonly #days: Calendar;

  constructor(definition: GaplessDefinition, quorum: Quorum, context: ServingContext) {
    const { dated, zone = dated?.zone ?? "UTC" } = definition;
    this.#definition = definition;
    this.#quorum = quorum;
    this.#context = context;
    this.#days = { period: "day", zone, dayStarts: dated?.dayStarts };
  }

  /** Gives a function, since wrong clocks fail only those of the requests that have no date. */
  async for(requests: readonly { date?: string }[]): Promise<() => Day> {
    const { name, dated } = this.#definition;
    const { cluster, conditions } = this.#context;
    const byOwnClock = () => this.#dayAt(cluster.time.nowMs());
    // No number depends on the day, so a server with a wrong clock goes on, by the nodes' clocks.
    if (!dated)
      return cluster.time.confirmed ? byOwnClock : () => this.#dayAt(this.#nodesClockMs());
    if (requests.every(({ date }) => date)) return byOwnClock;
    if (clockProblem(name, conditions())) await cluster.refresh();
    const unsure = clockProblem(name, conditions());
    if (!unsure) return byOwnClock;
    const hasMajority = this.#quorum.panel({ writes: false });
    const error = new ProblemError(hasMajority ? unsure : noMajority(name, conditions()));
    return () => {
      throw error;
    };
  }

  #nodesClockMs(): number {
    const { cluster } = this.#context;
    const clocksMs = cluster.answering().flatMap(({ monitor }) => monitor.state?.clockMs ?? []);
    return middleClockMs(clocksMs.length > 0 ? clocksMs : [cluster.time.nowMs()], "earlier");
  }

  #dayAt(nowMs: number): Day {
    const date = periodAt(this.#days, nowMs).firstDay;
    return { period: presentPeriod(this.#definition, nowMs), date };
  }
}
