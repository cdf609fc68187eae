import type { Block } from "../../../../client/common/blocks/block.js";
import { MAX_BLOCKS_COUNT } from "../../../../client/common/limits.js";
import type { ActiveNode } from "../../cluster/cluster.js";
import { witness } from "../../cluster/witness.js";
import type { WorkerRange } from "../../protocol/definition.js";
import { type Half, halfAt } from "../../protocol/membership.js";
import type { WindowGrant } from "../../protocol/node.js";
import { problem, type SequenceProblem } from "../../protocol/problem.js";
import type { SequenceRecord } from "../../protocol/records.js";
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
import { MAX_LEAD_MS, SnowflakeCursor, type Window } from "./cursor.js";
import { allClosedUntil, closedUntilMs, type SnowflakeDefinition } from "./definition.js";
import {
  countWorkers,
  fromRandomStart,
  halfOf,
  hasWorker,
  inDatacenter,
  ownerOf,
} from "./workers.js";

/** With this few numbers to choose from, windows are kept short so that crashes free them soon. */
const FEW_WORKERS = 64;
const FEW_WORKERS_WINDOW_MS = 30_000;

const ownHalf = ({ membership, member }: ActiveNode) => halfAt(membership, member.offset);

/** Holds a worker number for a window of time, and extends or replaces it in good time. */
export class WindowReserve implements Reserve {
  readonly sequence: FollowedSequence<SnowflakeDefinition>;
  readonly maxCount: number;
  readonly maxAgeMs = 1000;
  readonly #context: ServingContext;
  readonly #cursor: SnowflakeCursor;
  #refillAtMs = 0;
  #freeWorkers = 0;
  /** The numbers that were held at the last reservation. */
  #busy: readonly number[] = [];

  constructor(record: SequenceRecord<SnowflakeDefinition>, context: ServingContext) {
    this.sequence = new FollowedSequence(record);
    this.#context = context;
    this.#cursor = new SnowflakeCursor(record.definition, context.runtime.random());
    this.maxCount = Math.min(MAX_BLOCKS_COUNT, this.#cursor.perSecond);
  }

  /** The numbers that this server may take. */
  get #workers(): readonly WorkerRange[] {
    const { workers, bits } = this.sequence.current;
    return inDatacenter(workers, bits, this.#context.datacenter);
  }

  get #maxWindowMs(): number {
    const few = countWorkers(this.#workers, { step: 1, offsets: [1] }) <= FEW_WORKERS;
    return Math.min(this.sequence.current.maxWindowMs, few ? FEW_WORKERS_WINDOW_MS : Infinity);
  }

  /** Lets go of a number that an update has taken off the list. */
  follow(): void {
    const { window } = this.#cursor;
    if (window && !hasWorker(this.#workers, window.worker)) this.drop();
  }

  drop(): void {
    this.#cursor.dropWindow();
    this.#refillAtMs = 0;
  }

  take(count: number): Block[] | Shortage {
    const { time } = this.#context.cluster;
    return time.confirmed ? this.#cursor.take(count, time.nowMs()) : NEEDS_RESERVATION;
  }

  refillInMs(): number {
    return this.#refillAtMs - this.#context.cluster.time.nowMs();
  }

  attempts(activeNodes: readonly ActiveNode[], demand: Demand): (() => Promise<Outcome>)[] {
    if (activeNodes.length > 0 && !this.#context.cluster.time.confirmed) {
      return [() => Promise.resolve("clock")];
    }
    // Waiting requests need room for the lead, even under a max-window of a second.
    const lengthMs = Math.max(
      Math.min(Math.floor(demand.horizonMs), this.#maxWindowMs),
      demand.waiting > this.#cursor.perTick ? 2 * MAX_LEAD_MS : 0,
    );
    const takes = activeNodes.map((active) => async () => {
      const outcome = await this.#takeWindow(active, lengthMs, ownHalf(active));
      return outcome === "no-free-worker" ? this.#takeWindow(active, lengthMs) : outcome;
    });
    const { window } = this.#cursor;
    const owner = activeNodes.find(
      ({ member, membership }) =>
        window && member.offset === ownerOf(window.worker, membership.step),
    );
    if (!window || !owner) return takes;
    // Keeping the number is best, but not at the price of asking a sick node before a well one.
    const before = activeNodes.filter(
      ({ monitor }) => monitor.writes.rank < owner.monitor.writes.rank,
    );
    const extend = () => this.#extendWindow(owner, window, lengthMs);
    if (halfOf(window.worker, owner.membership.step) === ownHalf(owner))
      return takes.toSpliced(before.length, 0, extend);
    // A predecessor that runs on may give this number to another, so any of the right half is better.
    const moves = activeNodes
      .filter(({ monitor }) => monitor.writes.rank <= owner.monitor.writes.rank)
      .map((active) => () => this.#takeWindow(active, lengthMs, ownHalf(active)));
    return [...moves, ...takes.toSpliced(before.length, 0, extend)];
  }

  async #takeWindow(active: ActiveNode, lengthMs: number, half?: Half): Promise<Outcome> {
    const { monitor, membership } = active;
    const reservation = this.sequence.reservationAt(membership);
    const workers = fromRandomStart(this.#workers, this.#context.runtime.random());
    const startMs = this.#context.cluster.time.nowMs();
    const endMs = startMs + lengthMs;
    const grant = await monitor.write((node) =>
      node.takeWindow({ ...reservation, workers, half, startMs, endMs }),
    );
    if ("refused" in grant) {
      if (grant.refused === "closed" || grant.refused === "no-free-worker") this.#freeWorkers = 0;
      return grant.refused;
    }
    const window = { worker: grant.worker, startMs, endMs };
    return this.#confirm(active, window, grant, () => {
      this.#cursor.changeOver(window);
      this.#logNumber(window.worker);
    });
  }

  /** So that an ID can be traced to its server. */
  #logNumber(workerNumber: number): void {
    const { name: sequence, bits } = this.sequence.current;
    const datacenter = Math.floor(workerNumber / 2 ** bits.worker);
    const worker = workerNumber % 2 ** bits.worker;
    this.#context.log.info({ sequence, workerNumber, datacenter, worker }, "took a worker number");
  }

  async #extendWindow(active: ActiveNode, held: Window, lengthMs: number): Promise<Outcome> {
    const { monitor, membership } = active;
    const reservation = this.sequence.reservationAt(membership);
    const { worker, endMs: heldEndMs } = held;
    const endMs = Math.max(heldEndMs + 1, this.#context.cluster.time.nowMs() + lengthMs);
    const grant = await monitor.write((node) =>
      node.extendWindow({ ...reservation, worker, heldEndMs, endMs }),
    );
    if ("refused" in grant) return grant.refused;
    const added = { worker, startMs: heldEndMs + 1, endMs };
    return this.#confirm(active, added, grant, () => {
      // An update may have dropped the window meanwhile, and another have allowed its number again.
      if (this.#cursor.window) this.#cursor.extendTo(endMs);
      else this.#cursor.changeOver(added);
    });
  }

  /** Witnesses newly reserved time, and calls `use` if no node knew of any of it being taken. */
  async #confirm(
    active: ActiveNode,
    { worker, startMs, endMs }: Window,
    grant: WindowGrant,
    use: () => void,
  ): Promise<Outcome> {
    const { cluster, runtime } = this.#context;
    const definition = this.sequence.created;
    const mark = BigInt(endMs);
    const seen = await witness(cluster, active, {
      definition,
      slot: worker,
      mark,
      ceiling: 0n,
      floor: 0n,
    });
    if ("refused" in seen) return seen.refused;
    if (seen.previous >= startMs || !hasWorker(this.#workers, worker)) return "trimmed";
    use();
    const nowMs = cluster.time.nowMs();
    this.#refillAtMs = nowMs + (endMs - nowMs) * (0.5 - runtime.random() / 10);
    const offsets = cluster.activeNodes().map(({ member }) => member.offset);
    const { step } = active.membership;
    this.#busy = grant.busy;
    this.#freeWorkers = countWorkers(this.#workers, { step, offsets }, grant.busy);
    return "reserved";
  }

  problemFor(outcomes: ReadonlySet<Outcome>): SequenceProblem | undefined {
    const { datacenter, conditions } = this.#context;
    const { name: sequence, bits } = this.sequence.current;
    const { membership, causes, missing } = conditions();
    if (datacenter !== undefined && this.#workers.length === 0) {
      const datacenters = 2 ** bits.datacenter;
      return problem("workers-elsewhere", { sequence, datacenter, datacenters });
    }
    if (outcomes.has("clock")) return problem("clocks-disagree", { sequence, causes: causes() });
    const about = { sequence, causes: missing.length > 0 ? causes() : undefined };
    if (outcomes.has("closed")) {
      const untilMs = closedUntilMs(this.sequence.current, membership.lastClosedAtMs);
      return problem("workers-closed", { ...about, untilMs });
    }
    if (!outcomes.has("no-free-worker")) return undefined;
    return problem("workers-held", { ...about, windowMs: this.#maxWindowMs });
  }

  record(): SequenceRecord {
    const { current } = this.sequence;
    const workers = this.#workers.length > 0 ? this.#workers : current.workers;
    const mark = BigInt(this.#cursor.window?.endMs ?? 0);
    const marks = this.#busy.map((slot) => ({ slot, mark }));
    return this.sequence.recordWith({ definition: { ...current, workers }, marks });
  }

  status(): ReserveStatus {
    const { window } = this.#cursor;
    const leftMs = Math.max(0, (window?.endMs ?? 0) - this.#context.cluster.time.nowMs());
    const workerNumber = leftMs > 0 ? window?.worker : undefined;
    const { cluster } = this.#context;
    const definition = { ...this.sequence.current, workers: this.#workers };
    const owners = {
      members: cluster.activeNodes().map(({ member }) => member),
      step: cluster.membership?.step ?? 1,
    };
    const closedUntil = allClosedUntil(definition, owners, cluster.time.nowMs());
    return {
      highest: 0n,
      reserveSeconds: leftMs / 1000,
      snowflake: { workerNumber, freeWorkers: this.#freeWorkers, closedUntil },
    };
  }
}
