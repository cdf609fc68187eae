import { TicketdError } from "../../../../client/common/errors.js";
import type { ActiveNode } from "../../cluster/cluster.js";
import { problem, ProblemError, type SequenceProblem } from "../../protocol/problem.js";
import { highestOf, type SequenceRecord } from "../../protocol/records.js";
import type { Verdict } from "../../protocol/verdict.js";
import { sleep } from "../../runtime.js";
import { FollowedSequence } from "../../serving/followed-sequence.js";
import {
  asTicketdError,
  type Draw,
  type IssuerStatus,
  RECHECK_MS,
  type SequenceIssuer,
  type ServingContext,
  type Waiter,
} from "../../serving/sequence-issuer.js";
import { clockProblem, isClosed, noMajority } from "../majority.js";
import type { OrderedDefinition } from "./definition.js";
import { Position } from "./position.js";
import { RoundQueue } from "./round-queue.js";
import type { Vote } from "./round.js";
import { Voters } from "./voters.js";

/** Rounds and probes in a row that too few nodes granted, before the waiting requests fail. */
const MAX_SETBACKS = 3;
/** The same, where the nodes refused for something that the server can catch up with. */
const MAX_PASSING_SETBACKS = 16;
const MAX_PAUSE_MS = 100;

/**
 * Gives out an ordered sequence with no reserve: each ID is granted by a majority of the nodes after
 * its request arrived. Any two majorities share a node, whose mark only rises.
 *
 * A round that fails spends its numbers. So while there is any doubt that one would succeed, a probe
 * goes first, which is a round for no IDs.
 */
export class OrderedIssuer implements SequenceIssuer {
  readonly sequence: FollowedSequence<OrderedDefinition>;
  lastUsedMs = -Infinity;
  readonly #context: ServingContext;
  readonly #position: Position;
  readonly #voters: Voters;
  readonly #queue = new RoundQueue();
  #openedVersion = 0;
  #rounds = 0;
  #running = false;
  #closed = false;
  /** What the last requests failed with, until a probe has found it gone. */
  #met: SequenceProblem | undefined;
  #cancelRecheck: (() => void) | undefined;

  constructor(record: SequenceRecord<OrderedDefinition>, context: ServingContext) {
    this.sequence = new FollowedSequence(record);
    this.#context = context;
    this.#position = new Position(this.sequence, context.cluster.time);
    this.#voters = new Voters(this.sequence, this.#position, context);
    this.follow(record);
  }

  draw(count: number, waiter: Waiter): Promise<Draw> {
    const { runtime, waitLimit } = this.#context;
    const { name } = this.sequence;
    if (waiter.forCache) {
      throw new TicketdError(
        "WRONG_STRATEGY",
        `sequence "${name}" is ordered, and a cache would give its IDs out of order. Ask for each when it is needed`,
      );
    }
    this.lastUsedMs = runtime.monotonicMs();
    const wait = async () => {
      const blocks = this.#queue.wait(count, waiter, this.lastUsedMs);
      void this.#serveWaiting();
      return { blocks: await blocks, maxAgeMs: 0, ordered: true };
    };
    return waitLimit.admit(wait, { sequence: name, caller: waiter.caller });
  }

  follow(record: SequenceRecord): void {
    this.sequence.follow(record);
    this.#openedVersion = Math.max(this.#openedVersion, record.openedVersion ?? 0);
    this.#position.hear(highestOf(record));
    if (this.sequence.retired) this.#queue.failAll(this.sequence.retiredError());
  }

  status(): IssuerStatus {
    const { highest } = this.#position;
    return {
      issued: this.#queue.issued,
      reservations: this.#rounds,
      reserveSeconds: 0,
      highest,
      verdict: this.#verdict(this.#met),
      ordered: { highest },
    };
  }

  close(error: TicketdError): void {
    this.#closed = true;
    this.#cancelRecheck?.();
    this.#queue.failAll(error);
  }

  /** Takes turns until nobody waits. With nobody waiting at the start, it only looks at `#met` again. */
  async #serveWaiting(): Promise<void> {
    if (this.#running) return;
    this.#running = true;
    this.#cancelRecheck?.();
    const { turns, runtime } = this.#context;
    do {
      try {
        if (this.#isBlocked()) await this.#getUnblocked();
        await turns.run(() => this.#takeTurn());
      } catch (cause) {
        this.#queue.failAll(asTicketdError(cause));
      }
    } while (this.#queue.size > 0);
    this.#running = false;
    if (this.#met && !this.#closed && !this.sequence.retired) {
      this.#cancelRecheck = runtime.after(RECHECK_MS, () => void this.#serveWaiting());
    }
  }

  /** Until a round is won, which gives true, or nobody waits. Throws what those who do are to fail with. */
  async #takeTurn(): Promise<boolean> {
    const { runtime, onProgress } = this.#context;
    const [queue, voters] = [this.#queue, this.#voters];
    for (let lost = 0, setbacks = 0; queue.prune(runtime.monotonicMs()) > 0 || this.#met;) {
      const nodes = await this.#getReady();
      const bounds = this.#position.bounds();
      const nowMs = runtime.monotonicMs();
      const probes = this.#met !== undefined || voters.needsProbe(nodes, queue.firstDeadlineMs());
      const batch = probes
        ? undefined
        : queue.nextBatch(nowMs, {
            room: bounds.limit - bounds.above,
            roundMs: voters.pace.expectedMs,
            exhaustedError: () => this.#position.exhaustedError(),
          });
      if (batch?.count === 0) break;
      const { won, votes, granted, overtaken } = await voters.ask(nodes, batch?.count ?? 0, bounds);
      if (granted) this.#met = undefined;
      if (batch && won.count > 0) {
        queue.answer(batch, won);
        if (this.#rounds++ % 1024 === 0) onProgress(this.sequence.name);
        return true;
      }
      if (overtaken || (granted && !batch)) continue;
      if (!granted) await this.#learnFrom(votes, ++setbacks);
      await sleep(runtime, runtime.random() * Math.min(MAX_PAUSE_MS, 2 ** ++lost));
    }
    return false;
  }

  /** The nodes to ask, once their marks have been read. */
  async #getReady(): Promise<ActiveNode[]> {
    for (let attempt = 0; attempt < MAX_PASSING_SETBACKS; attempt++) {
      if (this.#isBlocked()) await this.#getUnblocked();
      const nodes = this.#voters.available();
      if (nodes && !this.#voters.needsReading(nodes)) return nodes;
      await this.#voters.readMarks();
    }
    throw new ProblemError(noMajority(this.sequence.name, this.#context.conditions()));
  }

  /** Asks the nodes for news, and throws if it is blocked all the same. */
  async #getUnblocked(): Promise<void> {
    const { cluster, reread } = this.#context;
    await Promise.all([cluster.refresh(), this.#isClosed() && reread(this.sequence.name)]);
    const [obstacle] = this.#isBlocked() ? this.#verdict().problems : [];
    if (!obstacle) return;
    // The verdict has the cause without it, and needs no probe to see it go.
    this.#met = undefined;
    throw new ProblemError(obstacle);
  }

  /** Catches up with what the nodes refused for. Throws if another try would fare no better. */
  async #learnFrom(votes: readonly Vote[], setbacks: number): Promise<void> {
    const { cluster, reread, conditions } = this.#context;
    const sequence = this.sequence.name;
    const has = (...reasons: Vote[]) => reasons.some((reason) => votes.includes(reason));
    if (has("settings", "closed")) await reread(sequence);
    if (has("membership", "restarted")) await cluster.refresh();
    const passing = has("settings", "membership", "restarted", "exhausted", "stalled");
    if (setbacks < (passing ? MAX_PASSING_SETBACKS : this.#met ? 1 : MAX_SETBACKS)) return;
    if (has("closed")) this.#met = problem("closed", { sequence });
    else if (has("ahead"))
      this.#met = problem("majority-beyond-clocks", { sequence, offsets: [...this.#voters.ahead] });
    else if (has("clock"))
      this.#met = problem("clocks-disagree", { sequence, causes: conditions().causes() });
    else this.#met = noMajority(sequence, conditions());
    throw new ProblemError(this.#met);
  }

  #isClosed(): boolean {
    const { membership } = this.#context.cluster;
    return membership !== undefined && isClosed({ openedVersion: this.#openedVersion }, membership);
  }

  /** Whether it is plain without a probe that no round can succeed. */
  #isBlocked(): boolean {
    const { name, dated } = this.sequence.created;
    if (this.#isClosed() || !this.#voters.available()) return true;
    return dated !== undefined && clockProblem(name, this.#context.conditions()) !== undefined;
  }

  #verdict(met?: SequenceProblem): Verdict {
    const marks = [{ slot: 0, mark: this.#position.highest }];
    const record = this.sequence.recordWith({ marks, openedVersion: this.#openedVersion });
    return this.#context.judge(record, met);
  }
}
