import { type Ballot, ballotAfter, type Batch, versionOf } from "../../protocol/ledger.js";
import type { Panel } from "../../quorum/poll.js";
import type { Runtime } from "../../runtime.js";

/** A round of one entry is kept this long, and a larger one for less. That bounds the memory. */
const KEPT_MS = 60_000;
const MIN_KEPT_MS = 1000;
/** Where servers take turns, a round with no promise is mostly wasted. */
const PROMISES_AFTER_REFUSAL = 8;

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
  #promisesDue = 0;
  #closed = false;
  #cancelTimer: (() => void) | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  keep({ voters }: Panel, won: Won): void {
    if (this.#closed) return;
    this.#last = { ...won, stops: voters[0]?.stops };
    const size = [...won.batches.values()].reduce((sum, { entries }) => sum + entries.length, 0);
    const keptMs = Math.max(MIN_KEPT_MS, KEPT_MS / Math.max(1, size));
    this.#cancelTimer = this.#runtime.after(Math.ceil(keptMs), () => (this.#last = undefined));
  }

  /** A node has refused a round, maybe after the others decided it. Only a promise brings it back in. */
  break(): void {
    this.#promisesDue = PROMISES_AFTER_REFUSAL;
  }

  /**
   * The next ballot and the batches that it would follow. It gives them once: a ballot is for one
   * proposal. After a stop, another image of this server may have used it.
   */
  take({ membership, voters }: Panel): Won | undefined {
    const last = this.#promisesDue-- > 0 ? undefined : this.#last;
    this.#cancelTimer?.();
    this.#last = undefined;
    if (!last || versionOf(last.ballot) !== membership.version) return undefined;
    if (!voters.every(({ confirmed, stops }) => confirmed && stops === last.stops))
      return undefined;
    return { ballot: ballotAfter(last.ballot), batches: last.batches };
  }

  /** A round may still end after this, and its timer would keep the process alive. */
  close(): void {
    this.#closed = true;
    this.#cancelTimer?.();
  }
}
