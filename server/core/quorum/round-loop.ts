import { TicketdError } from "../../../client/common/errors.js";
import { ProblemError, type SequenceProblem } from "../protocol/problem.js";
import { asTicketdError, RECHECK_MS } from "../serving/sequence-issuer.js";
import { callerLeft, MAX_WAIT_MS, waitedTooLong } from "../serving/wait-limit.js";
import type { QuorumContext } from "./context.js";
import { type Call, Line, type RoundSize, type Share } from "./line.js";
import { Pace } from "./pace.js";
import type { Panel } from "./poll.js";
import type { Quorum } from "./quorum.js";
import type { TurnKind } from "./turns.js";

/** A round may take this much longer than the last ones did. */
const MARGIN = 1.25;
/** A scope that keeps losing races pauses for up to this many times the length of a round. */
const MAX_PAUSE_ROUNDS = 16;
const MAX_PAUSE_MS = 1000;
/** A sequence is quiet once it has had no call for this long. One that was refused is likely to retry. */
const QUIET_AFTER_MS = 200;
const QUIET_AFTER_REFUSAL_MS = 1000;

/** What a strategy brings. */
export interface RoundWork<C> {
  readonly kind: TurnKind;
  readonly size: RoundSize;
  /**
   * One round, which takes each call that it answers out of the line. With no shares, it is to find
   * out whether a round would succeed.
   */
  round(panel: Panel, shares: readonly Share<C>[]): Promise<void>;
}

/** Runs the rounds of one sequence, one at a time, each for all the calls that wait. */
export class RoundLoop<C extends Call> {
  readonly line: Line<C>;
  /** Of the rounds. The strategy notes each, since only it knows which were whole. */
  readonly pace = new Pace(2);
  /** What the last round failed with although a majority seemed well, until a later one succeeds. */
  met: SequenceProblem | undefined;
  readonly #quorum: Quorum;
  readonly #context: QuorumContext;
  readonly #work: RoundWork<C>;
  #running = false;
  #closed = false;
  #quietFromMs = -Infinity;
  /** While it waits for a turn, when that is expected. */
  #turnAtMs: number | undefined;
  #cancelRecheck: (() => void) | undefined;

  constructor(quorum: Quorum, context: QuorumContext, work: RoundWork<C>) {
    this.#quorum = quorum;
    this.#context = context;
    this.#work = work;
    this.line = new Line(work.size);
  }

  /** Puts a call in line, or refuses it at once if its answer would come too late. */
  submit(call: C): void {
    const nowMs = call.sinceMs;
    const turnMs = this.#context.turns.waitMs(this.#kindAt(nowMs));
    const roundMs = this.#roundMs(nowMs);
    const waitMs =
      Math.max(0, (this.#turnAtMs ?? nowMs + turnMs) - nowMs) +
      this.line.roundsBefore(call.scope) * (turnMs + roundMs);
    const leftMs = Math.min(MAX_WAIT_MS, (call.asker.deadlineMs ?? Infinity) - nowMs);
    if (waitMs + MARGIN * roundMs > leftMs) {
      call.settle(tooSlow(waitMs + MARGIN * roundMs, leftMs));
      return;
    }
    this.line.add(call);
    void this.#run();
  }

  /** The calls for a round that begins now. Those that it would not help are failed. */
  nextShares(): Share<C>[] {
    const nowMs = this.#context.runtime.monotonicMs();
    const neededMs = MARGIN * this.#roundMs(nowMs);
    return this.line.next(({ asker, sinceMs }) => {
      if (asker.cancelled) return callerLeft();
      if (nowMs - sinceMs >= MAX_WAIT_MS) return waitedTooLong();
      const leftMs = (asker.deadlineMs ?? Infinity) - nowMs;
      return leftMs < neededMs ? tooSlow(neededMs, leftMs) : undefined;
    });
  }

  /** Whether a call was let in only because the rounds' pace is old, and may not hold. */
  mayBeLate({ asker }: C): boolean {
    const nowMs = this.#context.runtime.monotonicMs();
    return (asker.deadlineMs ?? Infinity) < nowMs + MARGIN * this.pace.expectedMs;
  }

  /** Lets the server that won a race finish. Meanwhile the other scopes go on. */
  pause(scope: string, roundStartedMs: number): void {
    const { runtime } = this.#context;
    const roundMs = Math.max(1, runtime.monotonicMs() - roundStartedMs);
    const rounds = Math.min(MAX_PAUSE_ROUNDS, 2 ** this.line.pause(scope));
    runtime.after(runtime.random() * Math.min(MAX_PAUSE_MS, rounds * roundMs), () => {
      this.line.resume(scope);
      void this.#run();
    });
  }

  /** Fails whatever waits, and starts no more rounds of its own. */
  close(error: TicketdError): void {
    this.#closed = true;
    this.#cancelRecheck?.();
    this.line.failAll(error);
  }

  /** An old pace counts for nothing: if it refused every call, no round would correct it. */
  #roundMs(nowMs: number): number {
    return this.pace.isFresh(nowMs) ? this.pace.expectedMs : 0;
  }

  #kindAt(nowMs: number): TurnKind {
    return nowMs >= this.#quietFromMs ? "quiet" : this.#work.kind;
  }

  async #run(): Promise<void> {
    if (this.#running) return;
    this.#running = true;
    this.#cancelRecheck?.();
    const { runtime } = this.#context;
    // The other calls of the same request are to be in the same round.
    await Promise.resolve();
    try {
      while (this.line.hasWork() || this.met) {
        await this.#takeTurn();
        this.met = undefined;
        this.#quietFromMs = runtime.monotonicMs() + QUIET_AFTER_MS;
      }
    } catch (cause) {
      // The verdict knows a plain cause without this, and needs no round to see it go.
      if (cause instanceof ProblemError)
        this.met = this.#quorum.isBlocked() ? undefined : cause.problem;
      this.#quietFromMs = runtime.monotonicMs() + QUIET_AFTER_REFUSAL_MS;
      this.line.failAll(asTicketdError(cause));
    }
    this.#turnAtMs = undefined;
    this.#running = false;
    if (this.met && !this.#closed)
      this.#cancelRecheck = runtime.after(RECHECK_MS, () => void this.#run());
  }

  #takeTurn(): Promise<unknown> {
    const { runtime, turns } = this.#context;
    const kind = this.#kindAt(runtime.monotonicMs());
    this.#turnAtMs = runtime.monotonicMs() + turns.waitMs(kind);
    const round = async (panel: Panel) => {
      this.#turnAtMs = undefined;
      const shares = this.nextShares();
      if (shares.length === 0 && !this.met) return undefined;
      await this.#work.round(panel, shares);
      return true;
    };
    return this.#quorum.inTurn(kind, round, this.met !== undefined);
  }
}

function tooSlow(neededMs: number, leftMs: number): TicketdError {
  return new TicketdError(
    "TOO_MANY_WAITING",
    `the call would take about ${Math.ceil(neededMs)} ms, and has ${Math.max(0, Math.floor(leftMs))} ms ` +
      "left, so it was not sent to the nodes. Allow it more time, add servers, or look at the nodes' disks",
  );
}
