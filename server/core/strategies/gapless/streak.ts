import { type Ballot, ballotAfter, type Batch, versionOf } from "../../protocol/ledger.js";
import type { Panel } from "../../quorum/poll.js";
import type { Runtime } from "../../runtime.js";

/** Then it is forgotten, so that an idle sequence takes no memory. */
const KEPT_MS = 1000;

/** A round's ballot, and by scope the batches that were decided under it. */
export interface Won {
  readonly ballot: Ballot;
  readonly batches: ReadonlyMap<string, Batch>;
}

/**
 * What lets a round follow a won one with no promise. Its ballot is the very next, so no other round
 * can have come between the two.
 */
export class Streak {
  readonly #runtime: Runtime;
  #last: (Won & { readonly stops: number | undefined }) | undefined;
  #broken = false;
  #cancelTimer: (() => void) | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  keep({ voters }: Panel, won: Won): void {
    this.#last = { ...won, stops: voters[0]?.stops };
    this.#cancelTimer = this.#runtime.after(KEPT_MS, () => (this.#last = undefined));
  }

  /** A node has refused a round, maybe after the others decided it. Only a promise brings it back in. */
  break(): void {
    this.#broken = true;
  }

  /**
   * The next ballot and the batches that it would follow. It gives them once: a ballot is for one
   * proposal. After a stop, another image of this server may have used it.
   */
  take({ membership, voters }: Panel): Won | undefined {
    const last = this.#broken ? undefined : this.#last;
    this.forget();
    if (!last || versionOf(last.ballot) !== membership.version) return undefined;
    if (!voters.every(({ confirmed, stops }) => confirmed && stops === last.stops))
      return undefined;
    return { ballot: ballotAfter(last.ballot), batches: last.batches };
  }

  forget(): void {
    this.#cancelTimer?.();
    this.#last = undefined;
    this.#broken = false;
  }
}
