import assert from "node:assert/strict";
import { BlockQueue } from "../../../../client/common/blocks/block-queue.js";
import { type Block, lastOf, partAbove } from "../../../../client/common/blocks/block.js";
import { RateEstimate } from "../../../../client/common/blocks/rate-estimate.js";
import { MAX_BLOCKS_COUNT } from "../../../../client/common/limits.js";
import type { ActiveNode } from "../../cluster/cluster.js";
import { witness } from "../../cluster/witness.js";
import { problem, ProblemError, type SequenceProblem } from "../../protocol/problem.js";
import { highestOf, larger, type SequenceRecord } from "../../protocol/records.js";
import { FollowedSequence } from "../../serving/followed-sequence.js";
import {
  type Demand,
  NEEDS_RESERVATION,
  type Outcome,
  type Reserve,
  type ReserveStatus,
  type Shortage,
} from "../../serving/reserve.js";
import type { ServingContext } from "../../serving/sequence-issuer.js";
import type { AutoIncrementDefinition } from "./definition.js";
import { headroomLeft, holdingLimit } from "./headroom.js";

/** The least worth a round trip. A restart leaves a gap of about this many in a quiet sequence. */
const MIN_RESERVE = 1000;
/** No cache holds more than this anyway. */
const MAX_CACHED_HINT = 1_000_000_000n;

/** Blocks of one node's offset, each above the one before. */
export class BlockReserve implements Reserve {
  readonly sequence: FollowedSequence<AutoIncrementDefinition>;
  readonly maxCount = MAX_BLOCKS_COUNT;
  readonly maxAgeMs = 0;
  maxCached: number | undefined;
  readonly #context: ServingContext;
  readonly #reserve = new BlockQueue();
  readonly #rate: RateEstimate;
  #taken = 0;
  /** The next block starts above this: the last block's end, or a higher mark heard of since. */
  #highest: bigint;
  #floor = 0n;
  /** The last raise found the ceiling in the midst of being lowered. */
  #paused = false;
  #ceiling = 0n;
  #refillBelow = 1;

  constructor(record: SequenceRecord<AutoIncrementDefinition>, context: ServingContext) {
    this.sequence = new FollowedSequence(record);
    this.#context = context;
    // From every node that answered, so it holds even if the one that reserves has been rewound.
    this.#highest = highestOf(record);
    this.#floor = record.floor;
    this.#ceiling = record.granted;
    const nowMs = context.runtime.monotonicMs();
    this.#rate = new RateEstimate(nowMs, { minSpanMs: 1000, halfLifeMs: 60_000 });
  }

  take(count: number): Block[] | Shortage {
    const { size } = this.#reserve;
    if (size < count) {
      if (count - size <= this.#unreserved()) return NEEDS_RESERVATION;
      throw new ProblemError(this.#exhausted());
    }
    this.#taken += count;
    return this.#reserve.take(count);
  }

  refillInMs(): number {
    return this.#reserve.size < this.#refillBelow ? 0 : Infinity;
  }

  follow(record: SequenceRecord): void {
    const { floor, granted } = record;
    this.#highest = larger(this.#highest, highestOf(record));
    this.#ceiling = larger(this.#ceiling, granted);
    this.#raiseFloor(floor);
  }

  drop(): void {
    this.#reserve.dropThrough(this.#highest);
  }

  /** Gives out nothing at or below the floor from now on. */
  #raiseFloor(floor: bigint): void {
    this.#floor = larger(this.#floor, floor);
    this.#highest = larger(this.#highest, floor);
    this.#reserve.dropThrough(floor);
  }

  attempts(activeNodes: readonly ActiveNode[], demand: Demand): (() => Promise<Outcome>)[] {
    return activeNodes.map((active) => () => this.#reserveFrom(active, demand));
  }

  async #reserveFrom(active: ActiveNode, demand: Demand): Promise<Outcome> {
    const { runtime, cluster } = this.#context;
    const { sequence } = this;
    const { monitor, member, membership } = active;
    const perMs = this.#rate.sample(this.#taken + demand.waiting, runtime.monotonicMs());
    const target = Math.max(MIN_RESERVE, Math.ceil(perMs * demand.horizonMs));
    const count = Math.max(MIN_RESERVE, target + demand.waiting - this.#reserve.size);
    const above = this.#highest;
    const needed = Math.max(0, demand.first - this.#reserve.size);
    const request = { ...sequence.reservationAt(membership), count, needed, above };
    const grant = await monitor.write((node) => node.reserveBlock(request));
    if ("highest" in grant) {
      this.#highest = larger(this.#highest, grant.highest);
      return needed > this.#unreserved() ? "too-many" : "exhausted";
    }
    if ("refused" in grant) return grant.refused;
    assert(grant.first > above, "a block starts above the one before");

    const block = { first: grant.first, step: BigInt(membership.step), count: grant.count };
    const [mark, { ceiling }] = [lastOf(block), grant];
    const seen = await witness(cluster, active, {
      definition: sequence.created,
      slot: member.offset,
      mark,
      ceiling,
      floor: this.#floor,
    });
    if ("refused" in seen) return seen.refused;
    this.#highest = larger(this.#highest, larger(mark, seen.previous));
    this.#ceiling = ceiling;
    this.#raiseFloor(seen.floor);
    const cacheable = holdingLimit(sequence.current, this.#highest, membership.step) / block.step;
    this.maxCached = cacheable < MAX_CACHED_HINT ? Number(cacheable) : undefined;
    const usable = partAbove(block, larger(seen.previous, this.#floor));
    if (usable.count === 0) return "trimmed";
    this.#reserve.push(usable);
    // A block that the node capped is not made up for at once: a small range is not to be hoarded.
    const held = Math.min(target, Math.max(usable.count, this.#reserve.size - demand.waiting));
    this.#refillBelow = Math.ceil(held * (0.5 + runtime.random() / 10));
    return "reserved";
  }

  async prepareAhead(): Promise<boolean> {
    const at = { highest: this.#highest, ceiling: this.#ceiling, step: this.#step() };
    return headroomLeft(this.sequence.current, at) >= 0.5 || this.#raiseCeiling();
  }

  async unblock(outcomes: ReadonlySet<Outcome>): Promise<boolean> {
    return outcomes.has("ceiling") && (await this.#raiseCeiling());
  }

  async #raiseCeiling(): Promise<boolean> {
    const ceiling = await this.#context.tryRaise(this.sequence.created, this.#highest);
    this.#ceiling = ceiling ?? this.#ceiling;
    this.#paused = ceiling === 0n;
    return ceiling !== undefined && !this.#paused;
  }

  problemFor(outcomes: ReadonlySet<Outcome>): SequenceProblem | undefined {
    if (!outcomes.has("ceiling")) return outcomes.has("exhausted") ? this.#exhausted() : undefined;
    const { name: sequence } = this.sequence;
    if (this.#paused) return problem("lowering-unfinished", { sequence });
    const { missing, causes } = this.#context.conditions();
    return problem("ceiling-reached", { sequence, missing, causes: causes() });
  }

  record(): SequenceRecord {
    const marks = [{ slot: 0, mark: this.#highest }];
    return this.sequence.recordWith({ granted: this.#ceiling, marks });
  }

  status(): ReserveStatus {
    const { size } = this.#reserve;
    const perSecond = this.#rate.perMs(this.#taken, this.#context.runtime.monotonicMs()) * 1000;
    return {
      highest: this.#highest,
      // Counts a quiet sequence as one ID a second, to keep the figure finite.
      reserveSeconds: size / Math.max(1, perSecond),
      autoIncrement: {
        reserved: BigInt(size),
        ceilingLeft: larger(0n, this.#ceiling - this.#highest),
        headroomLeft: this.#headroomLeft(),
      },
    };
  }

  #step(): number {
    return this.#context.cluster.membership?.step ?? 1;
  }

  /** The most IDs that the nodes can still give this server. They count the same way. */
  #unreserved(): bigint {
    const step = BigInt(this.#step());
    return larger(0n, (this.sequence.current.max - this.#highest + step - 1n) / step);
  }

  #exhausted(): SequenceProblem {
    const { name: sequence, max } = this.sequence.current;
    const left = BigInt(this.#reserve.size) + this.#unreserved();
    return problem("exhausted", { sequence, max, left });
  }

  #headroomLeft(): number {
    const at = { highest: this.#highest, ceiling: this.#ceiling, step: this.#step() };
    return headroomLeft(this.sequence.current, at);
  }
}
