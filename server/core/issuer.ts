import type { Block } from "../../client/common/blocks/block.js";
import { TicketdError } from "../../client/common/errors.js";
import { checkName } from "../../client/common/limits.js";
import { BlockReserve } from "./strategies/auto-increment/block-reserve.js";
import { SequenceWriter } from "./catalog/sequence-writer.js";
import { Cluster } from "./cluster/cluster.js";
import type { Definition } from "./protocol/definition.js";
import { SequenceReader } from "./catalog/sequence-reader.js";
import { JobLimiter } from "./job-limiter.js";
import type { NodeMonitor } from "./cluster/node-monitor.js";
import { PAGE_SIZE, readPages, type SequenceRecord } from "./protocol/records.js";
import type { Caller } from "./serving/request-queue.js";
import type { Log, Runtime } from "./runtime.js";
import { WindowReserve } from "./strategies/snowflake/window-reserve.js";
import { ReserveIssuer, type ReserveContext } from "./serving/reserve-issuer.js";
import { WaitLimit } from "./serving/wait-limit.js";

const REFILLS_AT_ONCE = 6;
const ADMIN_CALLS_AT_ONCE = 2;
/** The above, and one each for lookups, heartbeats, owed marks and floors. */
export const STATEMENTS_AT_ONCE = REFILLS_AT_ONCE + ADMIN_CALLS_AT_ONCE + 4;

export interface IssuerOptions {
  readonly runtime: Runtime;
  readonly log: Log;
  readonly reserveAheadMs: number;
  readonly maxWaiting: number;
  readonly datacenter: number | undefined;
}

export interface Draw {
  readonly blocks: Block[];
  readonly maxAgeMs: number;
}

/** The whole of a server but its sockets: sequences by name, over a cluster of nodes. */
export class Issuer {
  readonly cluster: Cluster;
  readonly waitLimit: WaitLimit;
  readonly #supplies = new Map<string, ReserveIssuer>();
  readonly #reader: SequenceReader;
  readonly #writer: SequenceWriter;
  readonly #context: ReserveContext & IssuerOptions & { writer: SequenceWriter };
  readonly #adminCalls = new JobLimiter(ADMIN_CALLS_AT_ONCE);
  /** The `floorSum` of each node when its floors were last read. */
  readonly #floorsRead = new WeakMap<NodeMonitor, string>();
  #closed: TicketdError | undefined;

  constructor(options: IssuerOptions) {
    this.cluster = new Cluster(
      options.runtime,
      options.log,
      (monitor) => void this.#readFloors(monitor),
    );
    this.waitLimit = new WaitLimit(options.maxWaiting);
    this.#reader = new SequenceReader(this.cluster);
    this.#writer = new SequenceWriter(this.cluster, this.#reader);
    this.#context = {
      ...options,
      cluster: this.cluster,
      writer: this.#writer,
      waitLimit: this.waitLimit,
      refills: new JobLimiter(REFILLS_AT_ONCE),
    };
  }

  /** The sequences that have been asked for since the server started. */
  get supplies(): ReadonlyMap<string, ReserveIssuer> {
    return this.#supplies;
  }

  /** Exactly `count` increasing IDs. It may throw as well as reject. */
  draw(name: string, count: number, caller: Caller): Draw | Promise<Draw> {
    if (this.#closed) throw this.#closed;
    const supply = this.#supplies.get(name);
    if (!supply) return this.#load(name).then(() => this.draw(name, count, caller));
    const { maxCount, maxAgeMs } = supply.strategy;
    if (count > maxCount) {
      throw new TicketdError(
        "COUNT_ABOVE_RATE",
        `count must be at most ${maxCount}, what the layout of sequence "${name}" gives in one ` +
          `second; got ${count}. Split the request`,
        { maxCount },
      );
    }
    const blocks = supply.draw(count, caller);
    return Array.isArray(blocks)
      ? { blocks, maxAgeMs }
      : blocks.then((blocks) => ({ blocks, maxAgeMs }));
  }

  async definitionOf(name: string): Promise<Definition> {
    return (this.#supplies.get(name) ?? (await this.#load(name))).strategy.definition;
  }

  async getSequence(name: string, field = "name"): Promise<SequenceRecord> {
    checkName(name, field);
    return this.waitLimit.admit(() => this.#reader.find(name));
  }

  listSequences(after: string, limit: number): ReturnType<SequenceReader["list"]> {
    return this.#admin(() => this.#reader.list(after, limit));
  }

  createSequence(definition: Definition): ReturnType<SequenceWriter["create"]> {
    return this.#admin(() => this.#writer.create(definition));
  }

  async advanceSequence(name: string, past: bigint): Promise<SequenceRecord> {
    checkName(name, "name");
    const definition = await this.definitionOf(name);
    const record = await this.#admin(() => this.#writer.advance(definition, past));
    this.#applyFloor(record);
    return record;
  }

  /**
   * Refuses a datacenter that no Snowflake sequence has the bits for, as far as the first page of
   * sequences shows. A layout without datacenter bits ignores the setting.
   */
  async checkDatacenter(): Promise<void> {
    const { datacenter } = this.#context;
    if (datacenter === undefined || this.cluster.activeNodes().length === 0) return;
    const page = await this.#reader.list("", PAGE_SIZE).catch(() => undefined);
    if (!page || page.next) return;
    const widest = Math.max(
      ...page.records.map(({ definition }) =>
        definition.strategy === "snowflake" ? definition.bits.datacenter : 0,
      ),
    );
    if (widest <= 0 || datacenter < 2 ** widest) return;
    throw new RangeError(
      `datacenter must be from 0 to ${2 ** widest - 1}, as no sequence has more than ${widest} ` +
        `datacenter bits; got ${datacenter}`,
    );
  }

  /** Whether it has a node to ask, or anything left in reserve. */
  canServe(): boolean {
    return (
      this.cluster.activeNodes().length > 0 ||
      [...this.#supplies.values()].some(({ strategy }) => strategy.status().reserveSeconds > 0)
    );
  }

  /** Fails whatever still waits with `error`, and stops every timer. */
  close(error: TicketdError): void {
    this.#closed = error;
    this.cluster.close();
    for (const supply of this.#supplies.values()) supply.close(error);
  }

  #admin<T>(work: () => Promise<T>): Promise<T> {
    return this.waitLimit.admit(() => this.#adminCalls.run(work));
  }

  async #load(name: string): Promise<ReserveIssuer> {
    const { definition } = await this.getSequence(name, "sequence");
    let supply = this.#supplies.get(name);
    if (!supply) {
      const strategy =
        definition.strategy === "snowflake"
          ? new WindowReserve(definition, this.#context)
          : new BlockReserve(definition, this.#context);
      supply = new ReserveIssuer(strategy, this.#context);
      this.#supplies.set(name, supply);
    }
    return supply;
  }

  /** Learns of `advance` through the heartbeat, so that idle sequences cost no traffic. */
  async #readFloors(monitor: NodeMonitor): Promise<void> {
    const floorSum = monitor.state?.floorSum ?? "0";
    if (floorSum === (this.#floorsRead.get(monitor) ?? "0")) return;
    this.#floorsRead.set(monitor, floorSum);
    const records = await readPages(async (query) => {
      const page = await monitor.call((node) => node.readSequences(query));
      if (Array.isArray(page)) return page;
      this.#floorsRead.delete(monitor);
      return [];
    }, true);
    for (const record of records) this.#applyFloor(record);
  }

  #applyFloor({ definition, floor }: SequenceRecord): void {
    const strategy = this.#supplies.get(definition.name)?.strategy;
    if (strategy instanceof BlockReserve) strategy.advancePast(floor);
  }
}
