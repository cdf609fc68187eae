import type { Block } from "../../client/common/blocks/block.js";
import { messageOf, TicketdError } from "../../client/common/errors.js";
import { Catalog } from "./catalog/catalog.js";
import { ChangeFollower } from "./catalog/change-follower.js";
import { checkDatacenter } from "./catalog/datacenter.js";
import { LostUpdates } from "./catalog/lost-updates.js";
import { SequenceReader } from "./catalog/sequence-reader.js";
import { SequenceWriter } from "./catalog/sequence-writer.js";
import { Cluster } from "./cluster/cluster.js";
import { JobLimiter } from "./job-limiter.js";
import { Leveller } from "./levelling/leveller.js";
import type { Definition } from "./protocol/definition.js";
import { describeProblem, problem, ProblemError } from "./protocol/problem.js";
import type { SequenceRecord } from "./protocol/records.js";
import type { QuorumContext } from "./quorum/context.js";
import { Turns } from "./quorum/turns.js";
import type { Log, Runtime } from "./runtime.js";
import { conditionsOf } from "./serving/conditions.js";
import type { Waiter, Draw, SequenceIssuer } from "./serving/sequence-issuer.js";
import { WaitLimit } from "./serving/wait-limit.js";
import { leaseBlock } from "./strategies/auto-increment/lease.js";
import type { GaplessIssuer } from "./strategies/gapless/gapless-issuer.js";
import { asNumbers } from "./strategies/gapless/strategy.js";
import { Sweeper } from "./strategies/gapless/sweeper.js";
import { judge } from "./strategies/judge.js";
import { strategyOf } from "./strategies/table.js";

const REFILLS_AT_ONCE = 6;
/** For readiness, a sequence is in use if it was asked for this shortly before the latest request. */
const IN_USE_MS = 10_000;

export interface IssuerOptions {
  readonly runtime: Runtime;
  readonly log: Log;
  readonly reserveAheadMs: number;
  readonly maxWaiting: number;
  readonly datacenter: number | undefined;
}

/** The whole of a server but its sockets: it finds the issuer of a sequence by name. */
export class IssuerRegistry {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly waitLimit: WaitLimit;
  readonly #sequences = new Map<string, SequenceIssuer>();
  readonly #context: QuorumContext;
  readonly #warnedOfRange = new Set<string>();
  #closed: TicketdError | undefined;

  constructor(options: IssuerOptions) {
    const follow = (record: SequenceRecord) =>
      this.#sequences.get(record.definition.name)?.follow(record);
    const changes = new ChangeFollower(follow);
    const cluster = new Cluster(options.runtime, options.log, {
      onStop: () => this.#sequences.forEach((issuer) => issuer.dropReserve?.()),
      onInService: (monitor) => {
        void leveller.afterHeartbeat();
        void changes.afterHeartbeat(monitor);
        void lostUpdates.undoIn(this.#sequences.values());
        void sweeper.afterHeartbeat(monitor);
      },
    });
    const leveller = new Leveller({ ...options, cluster });
    const sweeper = new Sweeper((name) => this.numbers(name));
    const reader = new SequenceReader(cluster);
    const conditions = () => conditionsOf(cluster, options.runtime);
    const writer = new SequenceWriter(cluster, reader, options.runtime);
    const lostUpdates = new LostUpdates(cluster, reader);
    this.cluster = cluster;
    this.waitLimit = new WaitLimit(options.maxWaiting);
    this.catalog = new Catalog(reader, writer, this.waitLimit, follow);
    this.#context = {
      ...options,
      cluster,
      waitLimit: this.waitLimit,
      refills: new JobLimiter(REFILLS_AT_ONCE),
      turns: new Turns(options.runtime),
      lanes: new WeakMap(),
      conditions,
      judge: (record, met) => judge(record, conditions(), met),
      tryRaise: (definition, highest) => writer.tryRaise(definition, highest),
      reread: (name) => reader.find(name).then(follow, () => undefined),
      requireSchema: (name, needsSchema) => this.catalog.update(name, { needsSchema }),
      onProgress: (name) => this.#warnOfRange(name),
    };
  }

  /** The sequences that have been asked for since the server started. */
  get sequences(): ReadonlyMap<string, SequenceIssuer> {
    return this.#sequences;
  }

  /** Exactly `count` increasing IDs. It may throw as well as reject. */
  draw(name: string, count: number, caller: Waiter): Draw | Promise<Draw> {
    if (this.#closed) throw this.#closed;
    const issuer = this.#sequences.get(name);
    if (!issuer) return this.#load(name, caller).then(() => this.draw(name, count, caller));
    if (issuer.sequence.retired) throw issuer.sequence.retiredError();
    const { stops } = this.cluster;
    const before = stops.count();
    const draw = issuer.draw(count, caller);
    if (!(draw instanceof Promise)) return draw;
    // Another image of the process may be answering this very request with the same IDs.
    return draw.then((drawn) =>
      stops.count() === before ? drawn : this.draw(name, count, caller),
    );
  }

  /** One block of an auto-increment sequence, for a Postgres sequence to count through. */
  lease(name: string, count: bigint, caller?: string): Promise<Block> {
    if (this.#closed) throw this.#closed;
    const read = () => this.catalog.get(name, "name", caller);
    return this.waitLimit.admit(() => leaseBlock(read, count, this.#context), {
      sequence: name,
      caller,
    });
  }

  /** The calls of a gapless sequence. */
  async numbers(name: string): Promise<GaplessIssuer> {
    if (this.#closed) throw this.#closed;
    return asNumbers(this.#sequences.get(name) ?? (await this.#load(name)));
  }

  async definitionOf(name: string): Promise<Definition> {
    return (this.#sequences.get(name) ?? (await this.#load(name))).sequence.current;
  }

  async checkDatacenter(): Promise<void> {
    const { datacenter } = this.#context;
    if (datacenter === undefined || this.cluster.activeNodes().length === 0) return;
    await checkDatacenter(this.catalog, datacenter);
  }

  /** Whether it has a node that can write, or a reserve of a sequence that is in use. */
  canServe(): boolean {
    if (this.cluster.activeNodes().some(({ monitor }) => monitor.writes.failure === undefined))
      return true;
    const issuers = [...this.#sequences.values()].filter(({ sequence }) => !sequence.retired);
    const latestMs = issuers.reduce((ms, { lastUsedMs }) => Math.max(ms, lastUsedMs), 0);
    return issuers.some(
      (issuer) => issuer.lastUsedMs >= latestMs - IN_USE_MS && issuer.status().reserveSeconds > 0,
    );
  }

  /** What is left to do at a graceful stop, once the last call has been answered. */
  async finish(): Promise<void> {
    await Promise.all([...this.#sequences.values()].flatMap((issuer) => issuer.finish?.() ?? []));
  }

  /** Fails whatever still waits with `error`, and stops every timer. */
  close(error: TicketdError): void {
    this.#closed = error;
    this.cluster.close();
    for (const sequence of this.#sequences.values()) sequence.close(error);
  }

  async #load(name: string, waiter?: Waiter): Promise<SequenceIssuer> {
    const record = await this.catalog.get(name, "sequence", waiter?.caller);
    try {
      return this.#issuerOf(record);
    } catch (error) {
      if (error instanceof TicketdError) throw error;
      throw new ProblemError(problem("server-failed", { sequence: name, cause: messageOf(error) }));
    }
  }

  #issuerOf(record: SequenceRecord): SequenceIssuer {
    const { name } = record.definition;
    const issuer =
      this.#sequences.get(name) ??
      strategyOf(record.definition).createIssuer(record, this.#context);
    this.#sequences.set(name, issuer);
    return issuer;
  }

  #warnOfRange(name: string): void {
    const issuer = this.#warnedOfRange.has(name) ? undefined : this.#sequences.get(name);
    if (!issuer) return;
    const { current } = issuer.sequence;
    const progress = { nowMs: this.cluster.time.nowMs(), highest: issuer.status().highest };
    const { warning } = strategyOf(current).rangeLeft(current, progress);
    if (!warning) return;
    this.#warnedOfRange.add(name);
    this.#context.log.warn({ sequence: name }, describeProblem(warning));
  }
}
