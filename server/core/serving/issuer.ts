import type { Block } from "../../../client/common/blocks/block.js";
import { TicketdError } from "../../../client/common/errors.js";
import { checkName } from "../../../client/common/limits.js";
import { AutoIncrement } from "../strategies/auto-increment/block-reserve.js";
import { Catalog } from "../catalog/sequence-writer.js";
import { Cluster } from "../cluster/cluster.js";
import type { Definition } from "../protocol/definition.js";
import { Directory } from "../catalog/sequence-reader.js";
import { Gate } from "../job-limiter.js";
import type { Link } from "../cluster/node-monitor.js";
import { PAGE_SIZE, readPages, type SequenceRecord } from "../protocol/records.js";
import type { Caller } from "./request-queue.js";
import type { Log, Runtime } from "../runtime.js";
import { Snowflake } from "../strategies/snowflake/window-reserve.js";
import { Supply, type SupplyContext } from "./reserve-issuer.js";
import { WaitingRoom } from "./wait-limit.js";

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
  readonly waitingRoom: WaitingRoom;
  readonly #supplies = new Map<string, Supply>();
  readonly #directory: Directory;
  readonly #catalog: Catalog;
  readonly #context: SupplyContext & IssuerOptions & { catalog: Catalog };
  readonly #adminCalls = new Gate(ADMIN_CALLS_AT_ONCE);
  /** The `floorSum` of each node when its floors were last read. */
  readonly #floorsRead = new WeakMap<Link, string>();
  #closed: TicketdError | undefined;

  constructor(options: IssuerOptions) {
    this.cluster = new Cluster(options.runtime, options.log, (link) => void this.#readFloors(link));
    this.waitingRoom = new WaitingRoom(options.maxWaiting);
    this.#directory = new Directory(this.cluster);
    this.#catalog = new Catalog(this.cluster, this.#directory);
    this.#context = {
      ...options,
      cluster: this.cluster,
      catalog: this.#catalog,
      waitingRoom: this.waitingRoom,
      refills: new Gate(REFILLS_AT_ONCE),
    };
  }

  /** The sequences that have been asked for since the server started. */
  get supplies(): ReadonlyMap<string, Supply> {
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
    return this.waitingRoom.admit(() => this.#directory.find(name));
  }

  listSequences(after: string, limit: number): ReturnType<Directory["list"]> {
    return this.#admin(() => this.#directory.list(after, limit));
  }

  createSequence(definition: Definition): ReturnType<Catalog["create"]> {
    return this.#admin(() => this.#catalog.create(definition));
  }

  async advanceSequence(name: string, past: bigint): Promise<SequenceRecord> {
    checkName(name, "name");
    const definition = await this.definitionOf(name);
    const record = await this.#admin(() => this.#catalog.advance(definition, past));
    this.#applyFloor(record);
    return record;
  }

  /**
   * Refuses a datacenter that no Snowflake sequence has the bits for, as far as the first page of
   * sequences shows. A layout without datacenter bits ignores the setting.
   */
  async checkDatacenter(): Promise<void> {
    const { datacenter } = this.#context;
    if (datacenter === undefined || this.cluster.sources().length === 0) return;
    const page = await this.#directory.list("", PAGE_SIZE).catch(() => undefined);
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
      this.cluster.sources().length > 0 ||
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
    return this.waitingRoom.admit(() => this.#adminCalls.run(work));
  }

  async #load(name: string): Promise<Supply> {
    const { definition } = await this.getSequence(name, "sequence");
    let supply = this.#supplies.get(name);
    if (!supply) {
      const strategy =
        definition.strategy === "snowflake"
          ? new Snowflake(definition, this.#context)
          : new AutoIncrement(definition, this.#context);
      supply = new Supply(strategy, this.#context);
      this.#supplies.set(name, supply);
    }
    return supply;
  }

  /** Learns of `advance` through the heartbeat, so that idle sequences cost no traffic. */
  async #readFloors(link: Link): Promise<void> {
    const floorSum = link.state?.floorSum ?? "0";
    if (floorSum === (this.#floorsRead.get(link) ?? "0")) return;
    this.#floorsRead.set(link, floorSum);
    const records = await readPages(async (query) => {
      const page = await link.call((node) => node.readSequences(query));
      if (Array.isArray(page)) return page;
      this.#floorsRead.delete(link);
      return [];
    }, true);
    for (const record of records) this.#applyFloor(record);
  }

  #applyFloor({ definition, floor }: SequenceRecord): void {
    const strategy = this.#supplies.get(definition.name)?.strategy;
    if (strategy instanceof AutoIncrement) strategy.advancePast(floor);
  }
}
