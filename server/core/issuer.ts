import type { TicketdError } from "../../client/common/errors.js";
import { Catalog } from "./catalog/catalog.js";
import { ChangeFollower } from "./catalog/change-follower.js";
import { checkDatacenter } from "./catalog/datacenter.js";
import { SequenceReader } from "./catalog/sequence-reader.js";
import { SequenceWriter } from "./catalog/sequence-writer.js";
import { Cluster } from "./cluster/cluster.js";
import { JobLimiter } from "./job-limiter.js";
import type { Definition } from "./protocol/definition.js";
import type { SequenceRecord } from "./protocol/records.js";
import type { Log, Runtime } from "./runtime.js";
import type { Caller, Draw, SequenceIssuer, ServingContext } from "./serving/sequence-issuer.js";
import { WaitLimit } from "./serving/wait-limit.js";
import type { RangeLeft } from "./strategies/strategy.js";
import { strategyOf } from "./strategies/table.js";

const REFILLS_AT_ONCE = 6;

export interface IssuerOptions {
  readonly runtime: Runtime;
  readonly log: Log;
  readonly reserveAheadMs: number;
  readonly maxWaiting: number;
  readonly datacenter: number | undefined;
}

/** The whole of a server but its sockets: it finds the issuer of a sequence by name. */
export class Issuer {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly waitLimit: WaitLimit;
  readonly #sequences = new Map<string, SequenceIssuer>();
  readonly #context: ServingContext;
  readonly #warnedOfRange = new Set<string>();
  #closed: TicketdError | undefined;

  constructor(options: IssuerOptions) {
    const follow = (record: SequenceRecord) =>
      this.#sequences.get(record.definition.name)?.follow(record);
    const changes = new ChangeFollower(follow);
    const cluster = new Cluster(
      options.runtime,
      options.log,
      (monitor) => void changes.afterHeartbeat(monitor),
    );
    const reader = new SequenceReader(cluster);
    const writer = new SequenceWriter(cluster, reader);
    this.cluster = cluster;
    this.waitLimit = new WaitLimit(options.maxWaiting);
    this.catalog = new Catalog(reader, writer, this.waitLimit, follow);
    this.#context = {
      ...options,
      cluster,
      waitLimit: this.waitLimit,
      refills: new JobLimiter(REFILLS_AT_ONCE),
      tryRaise: (definition, highest) => writer.tryRaise(definition, highest),
      onProgress: (name) => this.#warnOfRange(name),
    };
  }

  /** The sequences that have been asked for since the server started. */
  get sequences(): ReadonlyMap<string, SequenceIssuer> {
    return this.#sequences;
  }

  /** Exactly `count` increasing IDs. It may throw as well as reject. */
  draw(name: string, count: number, caller: Caller): Draw | Promise<Draw> {
    if (this.#closed) throw this.#closed;
    const sequence = this.#sequences.get(name);
    if (sequence) return sequence.draw(count, caller);
    return this.#load(name).then(() => this.draw(name, count, caller));
  }

  async definitionOf(name: string): Promise<Definition> {
    return (this.#sequences.get(name) ?? (await this.#load(name))).definition;
  }

  rangeLeft(sequence: SequenceIssuer): RangeLeft {
    const progress = { nowMs: this.cluster.time.nowMs(), highest: sequence.status().highest };
    return strategyOf(sequence.definition).rangeLeft(sequence.definition, progress);
  }

  async checkDatacenter(): Promise<void> {
    const { datacenter } = this.#context;
    if (datacenter === undefined || this.cluster.activeNodes().length === 0) return;
    await checkDatacenter(this.catalog, datacenter);
  }

  /** Whether it has a node to ask, or anything left in reserve. */
  canServe(): boolean {
    return (
      this.cluster.activeNodes().length > 0 ||
      [...this.#sequences.values()].some((sequence) => sequence.status().reserveSeconds > 0)
    );
  }

  /** Fails whatever still waits with `error`, and stops every timer. */
  close(error: TicketdError): void {
    this.#closed = error;
    this.cluster.close();
    for (const sequence of this.#sequences.values()) sequence.close(error);
  }

  async #load(name: string): Promise<SequenceIssuer> {
    const record = await this.catalog.get(name, "sequence");
    let sequence = this.#sequences.get(name);
    if (!sequence) {
      sequence = strategyOf(record.definition).createIssuer(record, this.#context);
      this.#sequences.set(name, sequence);
    }
    return sequence;
  }

  #warnOfRange(name: string): void {
    const sequence = this.#warnedOfRange.has(name) ? undefined : this.#sequences.get(name);
    const warning = sequence && this.rangeLeft(sequence).warning;
    if (!warning) return;
    this.#warnedOfRange.add(name);
    this.#context.log.warn({ sequence: name }, warning);
  }
}
