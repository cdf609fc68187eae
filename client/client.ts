import { IdServiceService } from "../proto/index.js";
import { Admin } from "./admin/admin.js";
import { Batcher } from "./batching/batcher.js";
import { type CallOptions, closed } from "./batching/pending-call.js";
import type { SnowflakeFields } from "./codec/snowflake.js";
import { type DrawnBlocks, idsOf } from "./common/blocks/block.js";
import type { TicketdError } from "./common/errors.js";
import {
  checkCount,
  checkId,
  checkName,
  DEFAULT_SEQUENCE,
  MAX_BLOCKS_COUNT,
  MAX_ID,
} from "./common/limits.js";
import type { Dial } from "./failover/channel.js";
import { RetryBudget } from "./failover/retry-budget.js";
import { ServerList } from "./failover/server-list.js";
import { type Failover, ServerPicker } from "./failover/server-picker.js";
import { accessOf } from "./grpc/access.js";
import { GrpcChannel } from "./grpc/grpc-channel.js";
import { type BatchSource, drawLargeBatch } from "./batching/large-batch.js";
import { type ClientOptions, settingsOf } from "./options.js";
import { Prefetch } from "./prefetch/prefetch.js";
import type { PrefetchOptions } from "./prefetch/prefetch-options.js";
import { systemPlatform as platform } from "./failover/system-platform.js";
import { UnaryCalls } from "./batching/unary-calls.js";

/** The most IDs in one `nextBatch`: about 400 MB as an array. */
const MAX_BATCH = 10_000_000;
/** Admin calls wait on every node, so they are given longer than IDs before a second is sent. */
const UNARY_HEDGE_MS = 1000;
/** Past this many, the oldest name is forgotten, and learned again from its next answer. */
const MAX_ORDERED_NAMES = 10_000;
const ORDERED: DrawnBlocks = { blocks: [], maxAgeMs: 0, ordered: true };

/** Gets IDs from a fleet of servers. Every failure is a `TicketdError`. */
export class Client {
  readonly admin: Admin;
  readonly #failover: Failover;
  readonly #unary: UnaryCalls;
  readonly #timeoutMs: number;
  readonly #hedgeAfterMs: number;
  readonly #batchers = new Map<string, Batcher>();
  readonly #prefetches = new Set<Prefetch>();
  readonly #routesBySequence: boolean;
  /** The sequences that an answer has called ordered. */
  readonly #ordered = new Set<string>();
  #closed: TicketdError | undefined;

  /** Use `createClient`. */
  constructor(options: ClientOptions) {
    const settings = settingsOf(options);
    this.#timeoutMs = settings.timeoutMs;
    this.#hedgeAfterMs = settings.hedgeAfterMs;
    this.#routesBySequence = settings.routing === "by-sequence";
    const access = accessOf(settings);
    const dial: Dial = (name, ip) => new GrpcChannel(name, ip, access);
    const list = new ServerList({
      platform,
      dial,
      clusterId: settings.clusterId,
      graceMs: this.#hedgeAfterMs,
      // Later, so that what the listener throws or calls does not upset the request in hand.
      onStranger: (warning) => void Promise.resolve(warning).then(settings.onWarning),
    });
    list.set(options.servers);
    this.#failover = { platform, list, budget: new RetryBudget() };
    const unaryHedgeMs = Math.min(UNARY_HEDGE_MS, Math.ceil(this.#timeoutMs / 4));
    this.#unary = new UnaryCalls(new ServerPicker(this.#failover, unaryHedgeMs), this.#timeoutMs);
    this.admin = new Admin(this.#unary);
  }

  /** The cluster that this client keeps to: the option, or else what its servers have said so far. */
  get clusterId(): string | undefined {
    return this.#failover.list.guard.clusterId;
  }

  /** One ID, fresh from a server. Calls that wait at the same time share one request. */
  next(sequence: string = DEFAULT_SEQUENCE, options?: CallOptions): Promise<bigint> {
    // Not an async function, which would cost a second promise.
    try {
      return this.#batcher(sequence).next(options);
    } catch (error) {
      return Promise.reject(error as TicketdError);
    }
  }

  /** Exactly `count` fresh IDs, increasing. It takes several requests if the sequence needs that. */
  async nextBatch(sequence: string, count: number, options?: CallOptions): Promise<bigint[]> {
    return idsOf((await this.nextBlocks(sequence, count, options)).blocks);
  }

  /**
   * As `nextBatch`, but as blocks, and with what the server says about keeping them. The blocks of
   * one request increase. Those of a call that took several requests may interleave.
   */
  async nextBlocks(sequence: string, count: number, options?: CallOptions): Promise<DrawnBlocks> {
    checkCount(count, MAX_BATCH);
    if (count <= MAX_BLOCKS_COUNT) return await this.#batcher(sequence).draw(count, options);
    const source: BatchSource = {
      draw: (part, within) => this.#batcher(sequence).draw(part, within),
      getSequence: (within) => this.admin.getSequence(sequence, within),
    };
    const timeoutMs = options?.timeoutMs ?? this.#timeoutMs;
    return await drawLargeBatch(source, count, { signal: options?.signal, timeoutMs });
  }

  /**
   * A cache of IDs, which starts to fill at once. Make one for a sequence, and keep it. For an ordered
   * sequence its calls fail with WRONG_STRATEGY.
   */
  prefetch(sequence: string = DEFAULT_SEQUENCE, options: PrefetchOptions = {}): Prefetch {
    if (this.#closed) throw this.#closed;
    checkName(sequence);
    const prefetch: Prefetch = new Prefetch(
      {
        sequence,
        timeoutMs: this.#timeoutMs,
        // No IDs are spent on learning what is known already.
        draw: async (count, signal) =>
          this.#ordered.has(sequence)
            ? ORDERED
            : await this.#batcher(sequence).draw(count, { signal }),
        describe: () => this.#batcher(sequence).describe(),
        onClose: () => this.#prefetches.delete(prefetch),
      },
      options,
    );
    this.#prefetches.add(prefetch);
    return prefetch;
  }

  /** Splits a Snowflake ID by its sequence's layout. `ticketd/codec` does it without a server. */
  async decode(sequence: string, id: bigint, options?: CallOptions): Promise<SnowflakeFields> {
    checkName(sequence);
    checkId(id, MAX_ID);
    const fields = await this.#unary.call(IdServiceService.decode, { sequence, id }, options);
    return fields as SnowflakeFields;
  }

  /** Replaces the list of servers. Calls under way are not disturbed. */
  setServers(servers: readonly string[]): void {
    if (this.#closed) throw this.#closed;
    this.#failover.list.set(servers);
  }

  /** Fails the calls that wait, closes its prefetches, and lets go of every connection. */
  close(): Promise<void> {
    this.#closed ??= closed("client");
    for (const prefetch of this.#prefetches) prefetch.close();
    for (const batcher of this.#batchers.values()) batcher.close(this.#closed);
    this.#batchers.clear();
    this.#unary.close(this.#closed);
    this.#failover.list.close();
    return Promise.resolve();
  }

  #batcher(sequence: string): Batcher {
    let batcher = this.#batchers.get(sequence);
    if (batcher) return batcher;
    if (this.#closed) throw this.#closed;
    checkName(sequence);
    const picker = new ServerPicker(this.#failover, this.#hedgeAfterMs);
    if (this.#routesBySequence || this.#ordered.has(sequence)) picker.routeBy(sequence);
    batcher = new Batcher(sequence, {
      picker,
      onOrdered: () => {
        picker.routeBy(sequence);
        this.#rememberOrdered(sequence);
      },
      timeoutMs: this.#timeoutMs,
      onIdle: () => this.#batchers.delete(sequence),
    });
    this.#batchers.set(sequence, batcher);
    return batcher;
  }

  #rememberOrdered(sequence: string): void {
    const [oldest = ""] = this.#ordered.add(sequence);
    if (this.#ordered.size > MAX_ORDERED_NAMES) this.#ordered.delete(oldest);
  }
}

/** Connects on first use. It throws only if the options are wrong. */
export function createClient(options: ClientOptions): Client {
  return new Client(options);
}
