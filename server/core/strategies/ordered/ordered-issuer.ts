import { type Block, countOf, skip } from "../../../../client/common/blocks/block.js";
import { TicketdError } from "../../../../client/common/errors.js";
import { MAX_BLOCKS_COUNT } from "../../../../client/common/limits.js";
import { problem, type SequenceProblem } from "../../protocol/problem.js";
import { highestOf, type SequenceRecord } from "../../protocol/records.js";
import type { Verdict } from "../../protocol/verdict.js";
import type { QuorumContext } from "../../quorum/context.js";
import type { Call, Share } from "../../quorum/line.js";
import type { Panel } from "../../quorum/poll.js";
import { Quorum } from "../../quorum/quorum.js";
import { RoundLoop } from "../../quorum/round-loop.js";
import { FollowedSequence } from "../../serving/followed-sequence.js";
import type { Draw, IssuerStatus, SequenceIssuer, Waiter } from "../../serving/sequence-issuer.js";
import { clockProblem, isClosed } from "../majority.js";
import type { OrderedDefinition } from "./definition.js";
import { Grants } from "./grants.js";
import { type Bounds, Position } from "./position.js";

interface Request extends Call {
  /** The IDs that it still lacks. */
  lacking: number;
  readonly blocks: Block[];
  readonly resolve: (draw: Draw) => void;
}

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
  readonly #context: QuorumContext;
  readonly #position: Position;
  readonly #grants: Grants;
  readonly #loop: RoundLoop<Request>;
  #openedVersion = 0;
  #issued = 0;
  #rounds = 0;
  /** The last round or probe got no majority. */
  #failed = false;

  constructor(record: SequenceRecord<OrderedDefinition>, context: QuorumContext) {
    this.sequence = new FollowedSequence(record);
    this.#context = context;
    this.#position = new Position(this.sequence, context.cluster.time);
    this.#grants = new Grants(this.sequence, this.#position, context);
    const quorum = new Quorum(this.sequence.name, context, {
      obstacle: (hasMajority) => this.#obstacle(hasMajority),
      problemOf: (refusals) => this.#problemOf(refusals),
    });
    this.#loop = new RoundLoop(quorum, context, {
      kind: "ordered",
      size: { calls: MAX_BLOCKS_COUNT, scopes: MAX_BLOCKS_COUNT },
      round: (panel, shares) => this.#round(panel, shares),
    });
    this.follow(record);
  }

  draw(count: number, asker: Waiter): Promise<Draw> {
    const { runtime, waitLimit } = this.#context;
    const { name } = this.sequence;
    if (asker.forCache) {
      throw new TicketdError(
        "WRONG_STRATEGY",
        `sequence "${name}" is ordered, and a cache would give its IDs out of order. Ask for each when it is needed`,
      );
    }
    const sinceMs = (this.lastUsedMs = runtime.monotonicMs());
    const wait = () =>
      new Promise<Draw>((resolve, settle) =>
        this.#loop.submit({
          scope: "",
          asker,
          sinceMs,
          lacking: count,
          blocks: [],
          resolve,
          settle,
        }),
      );
    return waitLimit.admit(wait, { sequence: name, caller: asker.caller });
  }

  follow(record: SequenceRecord): void {
    this.sequence.follow(record);
    this.#openedVersion = Math.max(this.#openedVersion, record.openedVersion ?? 0);
    this.#position.hear(highestOf(record));
    if (this.sequence.retired) this.#loop.line.failAll(this.sequence.retiredError());
  }

  status(): IssuerStatus {
    const { highest } = this.#position;
    return {
      issued: this.#issued,
      reservations: this.#rounds,
      reserveSeconds: 0,
      highest,
      verdict: this.#verdict(this.#loop.met),
      ordered: { highest },
    };
  }

  close(error: TicketdError): void {
    this.#loop.close(error);
  }

  /** A request that arrives from now on must wait for a later round, which keeps the order. */
  async #round(panel: Panel, [share]: readonly Share<Request>[]): Promise<void> {
    const { runtime, onProgress } = this.#context;
    const loop = this.#loop;
    if (!share || this.#needsProbe(panel, share)) {
      await this.#ask(panel, 0, this.#position.bounds());
      [share] = loop.nextShares();
    }
    const [bounds, startedMs] = [this.#position.bounds(), runtime.monotonicMs()];
    const { requests, count } = this.#thoseThatFit(share?.calls ?? [], bounds);
    if (count === 0) return;
    const won = await this.#ask(panel, count, bounds);
    if (won === "overtaken") return;
    if (won.count === 0) {
      loop.pause("", startedMs);
      return;
    }
    this.#shareOut(won, requests);
    if (this.#rounds++ % 1024 === 0) onProgress(this.sequence.name);
  }

  /** Whether it is in doubt that a round would be won, and before the first caller gives up. */
  #needsProbe({ voters }: Panel, { calls }: Share<Request>): boolean {
    const loop = this.#loop;
    return (
      this.#failed ||
      voters.some(({ monitor }) => monitor.writes.failure !== undefined) ||
      (!loop.pace.isFresh(this.#context.runtime.monotonicMs()) &&
        calls.some((call) => loop.mayBeLate(call)))
    );
  }

  async #ask(panel: Panel, count: number, bounds: Bounds): Promise<Block | "overtaken"> {
    const { runtime } = this.#context;
    const startedMs = runtime.monotonicMs();
    this.#failed = true;
    const won = await this.#grants.ask(panel, count, bounds);
    this.#failed = false;
    this.#loop.pace.note(startedMs, runtime.monotonicMs());
    return won;
  }

  /** Merges the first that fit in a round, and fails those that never can. */
  #thoseThatFit(waiting: readonly Request[], { above, limit }: Bounds) {
    const room = limit - above;
    const most = Math.min(MAX_BLOCKS_COUNT, Number(room));
    const requests = [];
    let count = 0;
    for (const request of waiting) {
      if (request.lacking > room) this.#loop.line.fail(request, this.#position.exhaustedError());
      else if (count > 0 && count + request.lacking > most) break;
      else {
        requests.push(request);
        count += request.lacking;
      }
    }
    return { requests, count };
  }

  /** A request that gets only a part stays first in line for the rest. */
  #shareOut(won: Block, requests: readonly Request[]): void {
    let left = won;
    for (const request of requests) {
      const count = Math.min(request.lacking, left.count);
      if (count === 0) return;
      request.blocks.push({ ...left, count });
      request.lacking -= count;
      left = skip(left, count);
      if (request.lacking > 0) return;
      this.#loop.line.remove(request);
      this.#issued += countOf(request.blocks);
      request.resolve({ blocks: request.blocks, maxAgeMs: 0, ordered: true });
    }
  }

  #obstacle(hasMajority: boolean): SequenceProblem | undefined {
    const { cluster, conditions } = this.#context;
    const { name, dated } = this.sequence.created;
    const opening = { openedVersion: this.#openedVersion };
    const isBlocked =
      !hasMajority ||
      (cluster.membership && isClosed(opening, cluster.membership)) ||
      (dated && clockProblem(name, conditions()));
    return isBlocked ? this.#verdict().problems[0] : undefined;
  }

  #problemOf(refusals: readonly string[]): SequenceProblem | undefined {
    const sequence = this.sequence.name;
    if (refusals.includes("closed")) return problem("closed", { sequence });
    if (refusals.includes("ahead"))
      return problem("majority-beyond-clocks", { sequence, offsets: [...this.#grants.ahead] });
    if (!refusals.includes("clock")) return undefined;
    return problem("clocks-disagree", { sequence, causes: this.#context.conditions().causes() });
  }

  #verdict(met?: SequenceProblem): Verdict {
    const marks = [{ slot: 0, mark: this.#position.highest }];
    const record = this.sequence.recordWith({ marks, openedVersion: this.#openedVersion });
    return this.#context.judge(record, met);
  }
}
