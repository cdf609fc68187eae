import assert from "node:assert/strict";
import { BlockQueue } from "../../../../client/common/blocks/block-queue.js";
import { type Block, lastOf, partAbove } from "../../../../client/common/blocks/block.js";
import { RateEstimate } from "../../../../client/common/blocks/rate-estimate.js";
import { TicketdError } from "../../../../client/common/errors.js";
import { MAX_BLOCKS_COUNT } from "../../../../client/common/limits.js";
import type { ActiveNode } from "../../cluster/cluster.js";
import { witness } from "../../cluster/witness.js";
import { larger, type SequenceRecord } from "../../protocol/records.js";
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
import { headroomLeft } from "./headroom.js";

/** The least worth a round trip. A restart leaves a gap of about this many in a quiet sequence. */
const MIN_RESERVE = 1000;

/** Blocks of one node's offset, each above the one before. */
export class BlockReserve implements Reserve {
  readonly definition: AutoIncrementDefinition;
  readonly maxCount = MAX_BLOCKS_COUNT;
  readonly maxAgeMs = 0;
  readonly #context: ServingContext;
  readonly #reserve = new BlockQueue();
  readonly #rate: RateEstimate;
  #taken = 0;
  /** The next block starts above this: the last block's end, or a higher mark heard of since. */
  #highest: bigint;
  #floor = 0n;
  #ceiling = 0n;
  #refillBelow = 1;
  #exhausted = false;

  constructor(definition: AutoIncrementDefinition, context: ServingContext) {
    this.definition = definition;
    this.#context = context;
    this.#highest = definition.start - 1n;
    const nowMs = context.runtime.monotonicMs();
    this.#rate = new RateEstimate(nowMs, { minSpanMs: 1000, halfLifeMs: 60_000 });
  }

  take(count: number): Block[] | Shortage {
    if (this.#reserve.size < count) return NEEDS_RESERVATION;
    this.#taken += count;
    return this.#reserve.take(count);
  }

  refillInMs(): number {
    return this.#reserve.size < this.#refillBelow ? 0 : Infinity;
  }

  /** Gives out nothing at or below the floor from now on. */
  follow({ floor }: SequenceRecord): void {
    this.#floor = larger(this.#floor, floor);
    this.#highest = larger(this.#highest, floor);
    this.#reserve.dropThrough(floor);
  }

  attempts(activeNodes: readonly ActiveNode[], demand: Demand): (() => Promise<Outcome>)[] {
    return activeNodes.map((active) => () => this.#reserveFrom(active, demand));
  }

  async #reserveFrom(active: ActiveNode, demand: Demand): Promise<Outcome> {
    const { runtime, cluster } = this.#context;
    const { definition } = this;
    const { monitor, member, membership } = active;
    const perMs = this.#rate.sample(this.#taken + demand.waiting, runtime.monotonicMs());
    const target = Math.max(MIN_RESERVE, Math.ceil(perMs * demand.horizonMs));
    const count = Math.max(MIN_RESERVE, target + demand.waiting - this.#reserve.size);
    const above = this.#highest;
    const grant = await monitor.call((node) =>
      node.reserveBlock({ membership, definition, count, above }),
    );
    if ("refused" in grant) {
      if (grant.refused === "exhausted") this.#exhausted = true;
      return grant.refused;
    }
    this.#exhausted = false;
    assert(grant.first > above, "a block starts above the one before");

    const block = { first: grant.first, step: BigInt(membership.step), count: grant.count };
    const [mark, { ceiling }] = [lastOf(block), grant];
    const seen = await witness(cluster, active, { definition, slot: member.offset, mark, ceiling });
    if ("refused" in seen) return seen.refused;
    this.#highest = larger(this.#highest, larger(mark, seen.previous));
    this.#ceiling = ceiling;
    const usable = partAbove(block, larger(seen.previous, this.#floor));
    if (usable.count === 0) return "trimmed";
    this.#reserve.push(usable);
    // A block that the node capped is not made up for at once: a small range is not to be hoarded.
    const held = Math.min(target, Math.max(usable.count, this.#reserve.size - demand.waiting));
    this.#refillBelow = Math.ceil(held * (0.5 + runtime.random() / 10));
    return "reserved";
  }

  async prepareAhead(): Promise<void> {
    if (this.#headroomLeft() < 0.5) await this.#raiseCeiling();
  }

  async unblock(outcomes: ReadonlySet<Outcome>): Promise<boolean> {
    return outcomes.has("ceiling") && (await this.#raiseCeiling());
  }

  async #raiseCeiling(): Promise<boolean> {
    const ceiling = await this.#context.tryRaise(this.definition, this.#highest);
    this.#ceiling = ceiling ?? this.#ceiling;
    return ceiling !== undefined;
  }

  errorFor(outcomes: ReadonlySet<Outcome>): TicketdError | undefined {
    const { name, max } = this.definition;
    if (outcomes.has("ceiling")) {
      return new TicketdError(
        "CEILING_REACHED",
        `sequence "${name}" has reached its ceiling, which only all nodes together can raise. ` +
          "Bring the missing node back, or run `ticketd node remove OFFSET --force`: " +
          this.#context.cluster.problems.ofNodes().join("; "),
      );
    }
    if (!outcomes.has("exhausted")) return undefined;
    return new TicketdError(
      "SEQUENCE_EXHAUSTED",
      `sequence "${name}" has reached its maximum, ${max}; this server has ` +
        `${this.#reserve.size} IDs of it left. Create a sequence with more room`,
    );
  }

  status(): ReserveStatus {
    const { size } = this.#reserve;
    const perSecond = this.#rate.perMs(this.#taken, this.#context.runtime.monotonicMs()) * 1000;
    return {
      highest: this.#exhausted ? this.definition.max : this.#highest,
      // Counts a quiet sequence as one ID a second, to keep the figure finite.
      reserveSeconds: size / Math.max(1, perSecond),
      autoIncrement: {
        reserved: BigInt(size),
        ceilingLeft: larger(0n, this.#ceiling - this.#highest),
        headroomLeft: this.#headroomLeft(),
      },
    };
  }

  #headroomLeft(): number {
    const step = this.#context.cluster.membership?.step ?? 1;
    return headroomLeft(this.definition, { highest: this.#highest, ceiling: this.#ceiling, step });
  }
}
