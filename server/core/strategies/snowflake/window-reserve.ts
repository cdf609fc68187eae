import type { Block } from "../../../../client/common/blocks/block.js";
import { TicketdError } from "../../../../client/common/errors.js";
import { MAX_BLOCKS_COUNT } from "../../../../client/common/limits.js";
import type { ActiveNode } from "../../cluster/cluster.js";
import { witness } from "../../cluster/witness.js";
import type { WorkerRange } from "../../protocol/definition.js";
import type { WindowGrant } from "../../protocol/node.js";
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
import { closedUntilMs, type SnowflakeDefinition } from "./definition.js";
import { countWorkers, fromRandomStart, inDatacenter, ownerOf } from "./workers.js";

/** With this few numbers to choose from, windows are kept short so that crashes free them soon. */
const FEW_WORKERS = 64;
const FEW_WORKERS_WINDOW_MS = 30_000;

/** Holds a worker number for a window of time, and extends or replaces it in good time. */
export class WindowReserve implements Reserve {
  readonly definition: SnowflakeDefinition;
  readonly maxCount: number;
  readonly maxAgeMs = 1000;
  readonly #context: ServingContext;
  readonly #cursor: SnowflakeCursor;
  readonly #workers: readonly WorkerRange[];
  readonly #maxWindowMs: number;
  #refillAtMs = 0;
  #freeWorkers = 0;

  constructor(definition: SnowflakeDefinition, context: ServingContext) {
    this.definition = definition;
    this.#context = context;
    this.#cursor = new SnowflakeCursor(definition, context.runtime.random());
    this.maxCount = Math.min(MAX_BLOCKS_COUNT, this.#cursor.perMs * MAX_LEAD_MS);
    this.#workers = inDatacenter(definition.workers, definition.bits, context.datacenter);
    const few = countWorkers(this.#workers, { step: 1, offsets: [1] }) <= FEW_WORKERS;
    this.#maxWindowMs = Math.min(definition.maxWindowMs, few ? FEW_WORKERS_WINDOW_MS : Infinity);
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
      demand.waiting > this.#cursor.perMs ? 2 * MAX_LEAD_MS : 0,
    );
    const takes = activeNodes.map((active) => () => this.#takeWindow(active, lengthMs));
    const { window } = this.#cursor;
    const owner = activeNodes.find(
      ({ member, membership }) =>
        window && member.offset === ownerOf(window.worker, membership.step),
    );
    return window && owner ? [() => this.#extendWindow(owner, window, lengthMs), ...takes] : takes;
  }

  async #takeWindow(active: ActiveNode, lengthMs: number): Promise<Outcome> {
    const { definition } = this;
    const { monitor, membership } = active;
    const workers = fromRandomStart(this.#workers, this.#context.runtime.random());
    const startMs = this.#context.cluster.time.nowMs();
    const endMs = startMs + lengthMs;
    const grant = await monitor.call((node) =>
      node.takeWindow({ membership, definition, workers, startMs, endMs }),
    );
    if ("refused" in grant) {
      if (grant.refused === "closed" || grant.refused === "no-free-worker") this.#freeWorkers = 0;
      return grant.refused;
    }
    const window = { worker: grant.worker, startMs, endMs };
    return this.#confirm(active, window, grant, () => this.#cursor.changeOver(window));
  }

  async #extendWindow(active: ActiveNode, held: Window, lengthMs: number): Promise<Outcome> {
    const { definition } = this;
    const { monitor, membership } = active;
    const { worker, endMs: heldEndMs } = held;
    const endMs = Math.max(heldEndMs + 1, this.#context.cluster.time.nowMs() + lengthMs);
    const grant = await monitor.call((node) =>
      node.extendWindow({ membership, definition, worker, heldEndMs, endMs }),
    );
    if ("refused" in grant) return grant.refused;
    const added = { worker, startMs: heldEndMs + 1, endMs };
    return this.#confirm(active, added, grant, () => this.#cursor.extendTo(endMs));
  }

  /** Witnesses newly reserved time, and calls `use` if no node knew of any of it being taken. */
  async #confirm(
    active: ActiveNode,
    { worker, startMs, endMs }: Window,
    grant: WindowGrant,
    use: () => void,
  ): Promise<Outcome> {
    const { cluster, runtime } = this.#context;
    const { definition } = this;
    const mark = BigInt(endMs);
    const seen = await witness(cluster, active, { definition, slot: worker, mark, ceiling: 0n });
    if ("refused" in seen) return seen.refused;
    if (seen.previous >= startMs) return "trimmed";
    use();
    const nowMs = cluster.time.nowMs();
    this.#refillAtMs = nowMs + (endMs - nowMs) * (0.5 - runtime.random() / 10);
    const offsets = cluster.activeNodes().map(({ member }) => member.offset);
    const { step } = active.membership;
    this.#freeWorkers = countWorkers(this.#workers, { step, offsets }, grant.busy);
    return "reserved";
  }

  errorFor(outcomes: ReadonlySet<Outcome>): TicketdError | undefined {
    const { cluster, datacenter } = this.#context;
    const { name, bits } = this.definition;
    const noWorker = (why: string) => {
      const message = `no worker number of sequence "${name}" is free: ${why}`;
      return new TicketdError(
        "NO_FREE_WORKER",
        [message, ...cluster.problems.ofNodes()].join("; "),
      );
    };
    if (this.#workers.length === 0) {
      return noWorker(
        `it has none in this server's --datacenter ${String(datacenter)} ` +
          `(its layout holds datacenters 0 to ${2 ** bits.datacenter - 1})`,
      );
    }
    if (outcomes.has("clock")) {
      const [why = "its time is ahead of theirs. Correct the clocks, then restart the server"] =
        cluster.problems.ofClocks();
      return new TicketdError("CLOCK_OUT_OF_LINE", `the nodes refuse this server's time: ${why}`);
    }
    if (outcomes.has("closed")) {
      const closedAtMs = cluster.membership?.lastClosedAtMs ?? 0;
      const opensAt = new Date(closedUntilMs(this.definition, closedAtMs)).toISOString();
      return noWorker(`those of a recovered node stay closed until ${opensAt}`);
    }
    if (!outcomes.has("no-free-worker")) return undefined;
    return noWorker(
      `running servers hold them, or stopped ones whose windows end within ` +
        `${this.#maxWindowMs / 1000} s. Wait, run fewer servers, or use a layout with more numbers`,
    );
  }

  status(): ReserveStatus {
    const { window } = this.#cursor;
    const leftMs = Math.max(0, (window?.endMs ?? 0) - this.#context.cluster.time.nowMs());
    const workerNumber = leftMs > 0 ? window?.worker : undefined;
    return {
      highest: 0n,
      reserveSeconds: leftMs / 1000,
      snowflake: { workerNumber, freeWorkers: this.#freeWorkers },
    };
  }
}
