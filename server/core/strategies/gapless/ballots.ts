import { type Ballot, ballotOf, counterOf } from "../../protocol/ledger.js";
import type { Membership } from "../../protocol/membership.js";
import type { Runtime } from "../../runtime.js";

/**
 * A server's ballots. It remembers no scope, so its counter runs with time, from the highest that it
 * has heard of: the later of two rounds then nearly always has the higher ballot. Safety needs only
 * that no two are equal.
 */
export class Ballots {
  readonly #runtime: Runtime;
  /** The counter minus the monotonic clock. */
  #lead: number;
  #last = 0;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#lead = runtime.wallMs() - runtime.monotonicMs();
  }

  next({ version }: Membership): Ballot {
    this.#last = Math.max(this.#last + 1, Math.ceil(this.#lead + this.#runtime.monotonicMs()));
    return ballotOf(version, this.#last, this.#runtime.uuid().replaceAll("-", "").slice(-16));
  }

  /** `askedAtMs` is when the question left that this answers, on the monotonic clock. */
  hear(promised: Ballot, askedAtMs: number): void {
    const counter = counterOf(promised);
    if (counter <= this.#last) return;
    this.#last = counter;
    this.#lead = Math.max(this.#lead, counter - askedAtMs);
  }
}
