import {
  type AssignRequest,
  IdServiceService,
  type IdText,
  type ListNumbersResponse,
  type NumberEntry,
  NumberServiceService,
  type ScopedId,
} from "../proto/index.js";
import { Admin } from "./admin/admin.js";
import { Batcher } from "./batching/batcher.js";
import { Calls } from "./batching/calls.js";
import { ItemBatcher } from "./batching/item-batcher.js";
import { drawLargeBatch } from "./batching/large-batch.js";
import { type CallOptions, callOptionsIn } from "./batching/pending-call.js";
import type { SnowflakeFields } from "./codec/snowflake.js";
import type { ParsedText } from "./codec/template/template.js";
import { type DrawnBlocks, idsOf } from "./common/blocks/block.js";
import type { TicketdError } from "./common/errors.js";
import {
  checkCount,
  checkId,
  checkName,
  DEFAULT_SEQUENCE,
  MAX_BLOCKS_COUNT,
  MAX_ID,
  MAX_ITEMS,
} from "./common/limits.js";
import type { Dial } from "./failover/channel.js";
import { accessOf } from "./grpc/access.js";
import { GrpcChannel } from "./grpc/grpc-channel.js";
import { assignInOrder, type AssignOutcome } from "./numbers/batch.js";
import { ASSIGN, type Assignment, nextTextOf } from "./numbers/items.js";
import {
  type AssignOptions,
  assignRequestOf,
  checkPlace,
  findRequestOf,
  type LedgerPage,
  type LedgerPlace,
  type NumberQuery,
} from "./numbers/ledger.js";
import { type ParseOptions, parseText, toTexts } from "./numbers/texts.js";
import { type ClientOptions, type Settings, settingsOf } from "./options.js";
import { Prefetch } from "./prefetch/prefetch.js";
import type { PrefetchOptions } from "./prefetch/prefetch-options.js";

/** The most IDs in one `nextBatch`: about 400 MB as an array. */
const MAX_BATCH = 10_000_000;

export interface BlocksOptions extends CallOptions {
  /** The IDs will be cached. An ordered sequence then refuses, and a quota is waited for. */
  forCache?: boolean;
}

/** Gets IDs from a fleet of servers. Every failure is a `TicketdError`. */
export class Client {
  readonly admin: Admin;
  readonly #calls: Calls;
  readonly #ids: (sequence: string) => Batcher;
  readonly #cachedIds: (sequence: string) => Batcher;
  readonly #texts: (sequence: string) => ItemBatcher<null, IdText>;
  readonly #numbers: (sequence: string) => ItemBatcher<AssignRequest, Assignment>;

  /** Use `createClient`. */
  constructor(settings: Settings, dial: Dial) {
    const calls = (this.#calls = new Calls(settings, dial));
    this.#ids = calls.batchers((options) => new Batcher(options));
    this.#cachedIds = calls.batchers((options) => new Batcher(options, true));
    this.#texts = calls.batchers((options) => new ItemBatcher(nextTextOf(options), options));
    this.#numbers = calls.batchers((options) => {
      // Servers that assign in one scope at once race each other.
      options.picker.routeBySequence();
      return new ItemBatcher(ASSIGN, options);
    });
    this.admin = new Admin(calls);
  }

  /** The cluster that this client keeps to: the option, or else what its servers have said so far. */
  get clusterId(): string | undefined {
    return this.#calls.failover.list.guard.clusterId;
  }

  /** One ID, fresh from a server. Calls that wait at the same time share one request. */
  next(sequence: string = DEFAULT_SEQUENCE, options?: CallOptions): Promise<bigint> {
    // Not an async function, which would cost a second promise.
    try {
      return this.#ids(sequence).next(options);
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
  async nextBlocks(sequence: string, count: number, options?: BlocksOptions): Promise<DrawnBlocks> {
    checkCount(count, MAX_BATCH);
    const within = options && callOptionsIn(options, "forCache");
    const batcherOf = options?.forCache ? this.#cachedIds : this.#ids;
    if (count <= MAX_BLOCKS_COUNT) return await batcherOf(sequence).draw(count, within);
    return await drawLargeBatch(
      {
        draw: (part, partOptions) => batcherOf(sequence).draw(part, partOptions),
        getSequence: (lookup) => this.admin.getSequence(sequence, lookup),
        stops: this.#calls.failover.stops,
      },
      count,
      { signal: options?.signal, timeoutMs: options?.timeoutMs ?? this.#calls.settings.timeoutMs },
    );
  }

  /**
   * A cache of IDs, which starts to fill at once. Make one for a sequence, and keep it. For an ordered
   * sequence its calls fail with WRONG_STRATEGY.
   */
  prefetch(sequence: string = DEFAULT_SEQUENCE, options: PrefetchOptions = {}): Prefetch {
    this.#calls.checkOpen();
    checkName(sequence);
    return new Prefetch(this.#calls, sequence, () => this.#cachedIds(sequence), options);
  }

  /** One fresh ID, with its text in the sequence's template. */
  async nextText(sequence: string, options?: CallOptions): Promise<IdText> {
    return await this.#texts(sequence).add(null, options);
  }

  /** Writes an ID in its sequence's template. A gapless number may need its scope and period. */
  async toText(sequence: string, id: bigint | ScopedId, options?: CallOptions): Promise<string> {
    return (await this.toTexts(sequence, [id], options))[0] as string;
  }

  /** As `toText`, for any number of IDs. `options` hold for each request that it takes. */
  toTexts(
    sequence: string,
    ids: readonly (bigint | ScopedId)[],
    options?: CallOptions,
  ): Promise<string[]> {
    return toTexts(this.#calls, sequence, ids, options);
  }

  /** The inverse of `toText`. It does not say whether the ID has been given out. */
  parseText(sequence: string, text: string, options?: ParseOptions): Promise<ParsedText> {
    return parseText(this.#calls, sequence, text, options);
  }

  /** The key's number in a gapless sequence: its scope's next, or the one that it has already. */
  async assign(sequence: string, what: AssignOptions, options?: CallOptions): Promise<Assignment> {
    const request = assignRequestOf(sequence, what);
    return await this.#numbers(sequence).add(request, options);
  }

  /**
   * An entry or an error for each document, in order, which is also the order of a scope's new numbers.
   * It waits out a quota or a short outage. A long list takes several requests, and `options` hold for each.
   */
  assignBatch(
    sequence: string,
    documents: readonly AssignOptions[],
    options?: CallOptions,
  ): Promise<AssignOutcome[]> {
    const assign = async (request: AssignRequest) => this.#numbers(sequence).add(request, options);
    const timeoutMs = options?.timeoutMs ?? this.#calls.settings.timeoutMs;
    return assignInOrder(sequence, documents, assign, timeoutMs);
  }

  /** The entry of a key or of a number, or UNKNOWN_NUMBER. It assigns nothing. */
  async findNumber(sequence: string, by: NumberQuery, options?: CallOptions): Promise<NumberEntry> {
    const request = findRequestOf(sequence, by);
    const { entry } = await this.#calls.call(NumberServiceService.findNumber, request, options);
    return entry as NumberEntry;
  }

  /** The highest entry of a scope and period, or UNKNOWN_NUMBER. It assigns nothing. */
  async lastNumber(
    sequence: string,
    place: LedgerPlace = {},
    options?: CallOptions,
  ): Promise<NumberEntry> {
    checkName(sequence);
    checkPlace(place);
    const request = { ...place, sequence };
    const { entry } = await this.#calls.call(NumberServiceService.lastNumber, request, options);
    return entry as NumberEntry;
  }

  /** The entries in order, of every scope and period unless one is given. `options` hold for each page. */
  async *listNumbers(
    sequence: string,
    place: LedgerPlace = {},
    options?: CallOptions,
  ): AsyncGenerator<NumberEntry, void> {
    let pageToken = "";
    do {
      const page = await this.listNumbersPage(sequence, { ...place, pageToken }, options);
      yield* page.entries;
      pageToken = page.nextPageToken;
    } while (pageToken !== "");
  }

  /** One page of `listNumbers`. `nextPageToken` is empty on the last. */
  async listNumbersPage(
    sequence: string,
    page: LedgerPage = {},
    options?: CallOptions,
  ): Promise<ListNumbersResponse> {
    checkName(sequence);
    checkPlace(page, "pageSize", "pageToken");
    const { pageSize = MAX_ITEMS, pageToken = "" } = page;
    const request = { ...page, sequence, pageSize, pageToken };
    return await this.#calls.call(NumberServiceService.listNumbers, request, options);
  }

  /** Splits a Snowflake ID by its sequence's layout. `ticketd/codec` does it without a server. */
  async decode(sequence: string, id: bigint, options?: CallOptions): Promise<SnowflakeFields> {
    checkName(sequence);
    checkId(id, MAX_ID);
    const fields = await this.#calls.call(IdServiceService.decode, { sequence, id }, options);
    return fields as SnowflakeFields;
  }

  /** Replaces the servers, and the fallbacks if those are given. Calls under way are not disturbed. */
  setServers(servers: readonly string[], fallbackServers?: readonly string[]): void {
    this.#calls.checkOpen();
    this.#calls.failover.list.set(servers, fallbackServers);
  }

  /** Fails the calls that wait, closes its prefetches, and lets go of every connection. */
  close(): Promise<void> {
    this.#calls.close();
    return Promise.resolve();
  }
}

/** Connects on first use. It throws only if the options are wrong. */
export function createClient(options: ClientOptions): Client {
  const settings = settingsOf(options);
  const access = accessOf(settings);
  return new Client(settings, (name, ip) => new GrpcChannel(name, ip, access));
}
