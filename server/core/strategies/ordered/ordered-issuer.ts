import type { TicketdError } from "../../../../client/common/errors.js";
import type { ActiveNode } from "../../cluster/cluster.js";
import { problem, ProblemError } from "../../protocol/problem.js";
import { highestOf, type SequenceRecord } from "../../protocol/records.js";
import type { Verdict } from "../../protocol/verdict.js";
import { sleep } from "../../runtime.js";
import { FollowedSequence } from "../../serving/followed-sequence.js";
import {
  asTicketdError,
  withWords,
  type Waiter,
  type Draw,
  type IssuerStatus,
  type SequenceIssuer,
  type ServingContext,
} from "../../serving/sequence-issuer.js";
import { isClosed, noMajority } from "../majority.js";
import type { OrderedDefinition } from "./definition.js";
import { Position } from "./position.js";
import { RoundQueue } from "./round-queue.js";
import type { Vote } from "./round.js";
import { Voters } from "./voters.js";

/** Rounds in a row that too few nodes granted, before the waiting requests fail. */
const MAX_SETBACKS = 16;
const MAX_PAUSE_MS = 100;

/**
 * Gives out an ordered sequence with no reserve: each ID is granted by a majority of the nodes after
 * its request arrived. Any two majorities share a node, whose mark only rises.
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

  constructor(record: SequenceRecord<OrderedDefinition>, context: ServingContext) {
    this.sequence = new FollowedSequence(record);
    this.#context = context;
    this.#position = new Position(this.sequence, context.cluster.time);
    this.#voters = new Voters(this.sequence, this.#position, context);
    this.follow(record);
  }

  draw(count: number, caller: Waiter): Promise<Draw> {
    const { runtime, waitLimit } = this.#context;
    this.lastUsedMs = runtime.monotonicMs();
    return waitLimit.admit(async () => {
      const blocks = this.#queue.wait(count, caller, this.lastUsedMs);
      if (!this.#running) void this.#serveWaiting();
      return { blocks: await blocks, maxAgeMs: 0, ordered: true };
    });
  }

  follow(record: SequenceRecord): void {
    this.sequence.follow(record);
    this.#openedVersion = Math.max(this.#openedVersion, record.openedVersion ?? 0);
    this.#position.hear(highestOf(record));
    if (this.sequence.retired) this.#queue.failAll(this.sequence.retiredError());
  }

  status(): IssuerStatus {
    const { highest } = this.#position;
    const { issued } = this.#queue;
    return {
      issued,
      reservations: this.#rounds,
      reserveSeconds: 0,
      highest,
      ...withWords(this.#verdict()),
      ordered: { highest },
    };
  }

  close(error: TicketdError): void {
    this.#queue.failAll(error);
  }

  async #serveWaiting(): Promise<void> {
    this.#running = true;
    try {
      await this.#runRounds();
    } catch (cause) {
      this.#queue.failAll(asTicketdError(cause));
    }
    this.#running = false;
    if (this.#queue.size > 0) void this.#serveWaiting();
  }

  /** Until nobody waits. Throws what those who do are to fail with. */
  async #runRounds(): Promise<void> {
    const { runtime, onProgress } = this.#context;
    for (let lost = 0, setbacks = 0; this.#queue.size > 0;) {
      const nodes = await this.#getReady();
      const bounds = this.#position.bounds();
      const room = bounds.limit - bounds.above;
      const batch = this.#queue.nextBatch(runtime.monotonicMs(), room, () =>
        this.#position.exhaustedError(),
      );
      if (batch.count === 0) continue;
      const { won, votes, raced } = await this.#voters.ask(nodes, batch.count, bounds);
      if (won.count > 0) {
        this.#rounds++;
        this.#queue.answer(batch, won);
        if (this.#rounds % 1024 === 1) onProgress(this.sequence.name);
        lost = setbacks = 0;
        continue;
      }
      if (!raced) await this.#learnFrom(votes, ++setbacks);
      await sleep(runtime, runtime.random() * Math.min(MAX_PAUSE_MS, 2 ** ++lost));
    }
  }

  /** The nodes to ask, once their marks have been read. */
  async #getReady(): Promise<ActiveNode[]> {
    const { cluster, reread } = this.#context;
    for (let attempt = 0; attempt < MAX_SETBACKS; attempt++) {
      if (this.#isBlocked()) {
        await Promise.all([cluster.refresh(), this.#isClosed() && reread(this.sequence.name)]);
        const [obstacle] = this.#isBlocked() ? this.#verdict().problems : [];
        if (obstacle) throw new ProblemError(obstacle);
      }
      const nodes = this.#voters.available();
      if (nodes && !this.#voters.needsReading(nodes)) return nodes;
      await this.#voters.readMarks();
    }
    throw new ProblemError(noMajority(this.sequence.name, this.#context.conditions()));
  }

  /** Catches up with what the nodes refused for. Throws if another round would fare no better. */
  async #learnFrom(votes: readonly Vote[], setbacks: number): Promise<void> {
    const { cluster, reread } = this.#context;
    const has = (...reasons: Vote[]) => reasons.some((reason) => votes.includes(reason));
    if (has("settings", "closed")) await reread(this.sequence.name);
    if (has("membership", "restarted")) await cluster.refresh();
    const passing = has("settings", "membership", "restarted", "exhausted", "stalled");
    if (setbacks < (passing ? MAX_SETBACKS : 3)) return;
    const [sequence, conditions] = [this.sequence.name, this.#context.conditions()];
    if (has("closed")) throw new ProblemError(problem("closed", { sequence }));
    throw new ProblemError(
      has("clock")
        ? problem("clocks-disagree", { sequence, causes: conditions.causes() })
        : noMajority(sequence, conditions),
    );
  }

  #isClosed(): boolean {
    const { membership } = this.#context.cluster;
    return membership !== undefined && isClosed({ openedVersion: this.#openedVersion }, membership);
  }

  #lacksClock(): boolean {
    return this.sequence.created.dated !== undefined && !this.#context.cluster.time.confirmed;
  }

  #isBlocked(): boolean {
    return this.#isClosed() || this.#lacksClock() || !this.#voters.available();
  }

  #verdict(): Verdict {
    const marks = [{ slot: 0, mark: this.#position.highest }];
    return this.#context.judge(
      this.sequence.recordWith({ marks, openedVersion: this.#openedVersion }),
    );
  }
}
