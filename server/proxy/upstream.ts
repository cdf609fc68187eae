import { type Block, type DrawnBlocks, idsOf, lastOf } from "../../client/common/blocks/block.js";
import { messageOf, TicketdError } from "../../client/common/errors.js";
import { DEFAULT_SEQUENCE } from "../../client/common/limits.js";
import {
  clearInterval,
  clearTimeout,
  setInterval,
  setTimeout,
} from "../../client/common/real-time.js";
import {
  type BlocksOptions,
  type CallOptions,
  type Client,
  type ClientOptions,
  createClient,
  type Prefetch,
} from "../../client/index.js";
import type { NextTextResponse } from "../../proto/index.js";
import type { Drawn } from "../api/encode.js";
import type { Log } from "../core/runtime.js";

const PROBE_EVERY_MS = 2000;
/** So that a cache stops within the 10 s in which servers follow a change. */
const CHECK_RETIRED_EVERY_MS = 4000;

const single = (first: bigint): Block => ({ first, step: 1n, count: 1 });
const alone = (id: bigint): Drawn => ({ blocks: [single(id)], maxAgeMs: 0 });

/** Any other refusal of a probe, such as that of a caller who may not use its sequence, is an answer. */
const UNANSWERED = ["NO_SERVER", "TIMEOUT", "WRONG_CLUSTER", "TOKEN_MISSING", "TOKEN_WRONG"];

function unlessAnswered(error: unknown): void {
  if (!(error instanceof TicketdError) || UNANSWERED.includes(error.reason)) throw error;
}

/** The servers behind a proxy, through one typed client and its prefetches. */
export class Upstream {
  readonly client: Client;
  /** The longest that a call waits, whatever its caller would allow. */
  readonly timeoutMs: number;
  /** Settles once a server has answered, or all have failed to. */
  readonly probed: Promise<void>;
  readonly #log: Log;
  readonly #prefetches = new Map<string, Prefetch>();
  /** A strategy never changes. The cluster's limit of sequences bounds this. */
  readonly #ordered = new Map<string, boolean>();
  /** Their calls go to a server, which refuses them for just as long as they stay retired. */
  readonly #retired = new Set<string>();
  readonly #retiredTimer = setInterval(() => this.#checkRetired(), CHECK_RETIRED_EVERY_MS);
  /** The last problem logged about each thing, so that a lasting one is one line. */
  readonly #problems = new Map<string, string>();
  #reachable: boolean;
  #drewSinceProbe = false;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  /** `reachable` holds until the first probe has its answer. */
  constructor(
    options: ClientOptions & { timeoutMs: number },
    prefetched: readonly string[],
    log: Log,
    reachable = false,
  ) {
    this.#reachable = reachable;
    const client = (this.client = createClient(options));
    this.timeoutMs = options.timeoutMs;
    this.#log = log;
    for (const sequence of new Set(prefetched)) {
      const onError = (error: unknown) => this.#report(`cannot prefetch "${sequence}"`, error);
      this.#prefetches.set(sequence, client.prefetch(sequence, { onError }));
    }
    this.probed = this.#probe();
  }

  /** Whether a server answers, or a prefetch has IDs left. */
  canServe(): boolean {
    return this.#reachable || [...this.#prefetches.values()].some(({ size }) => size > 0);
  }

  /** An ID that is in a prefetch now. */
  takeCached(sequence: string): Drawn | undefined {
    const id = this.#prefetchOf(sequence)?.tryNext();
    return id === undefined ? undefined : alone(id);
  }

  async drawOne(sequence: string, within: CallOptions): Promise<Drawn> {
    const prefetch = this.#prefetchOf(sequence);
    const id = await (prefetch ? prefetch.next(within) : this.client.next(sequence, within));
    this.#drewSinceProbe = true;
    return alone(id);
  }

  async draw(sequence: string, count: number, options: BlocksOptions): Promise<Drawn> {
    const drawn = await this.client.nextBlocks(sequence, count, options);
    this.#drewSinceProbe = true;
    return increasing(drawn);
  }

  async nextText(sequence: string, count: number, within: CallOptions): Promise<NextTextResponse> {
    const ids = await Promise.all(
      Array.from({ length: count }, () => this.client.nextText(sequence, within)),
    );
    // They may have come in several answers.
    ids.sort((a, b) => (a.id < b.id ? -1 : 1));
    return { ids, ordered: (await this.isOrdered(sequence).catch(() => false)) || undefined };
  }

  async isOrdered(sequence: string): Promise<boolean> {
    const ordered =
      this.#ordered.get(sequence) ??
      (await this.client.admin.getSequence(sequence)).ordered !== undefined;
    this.#ordered.set(sequence, ordered);
    return ordered;
  }

  close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    clearInterval(this.#retiredTimer);
    return this.client.close();
  }

  #prefetchOf(sequence: string): Prefetch | undefined {
    return this.#retired.has(sequence) ? undefined : this.#prefetches.get(sequence);
  }

  /** A full cache asks no server for minutes. With no answer it serves on, which is what it is for. */
  #checkRetired(): void {
    for (const name of this.#prefetches.keys()) {
      this.client.admin.getSequence(name).then(
        ({ retired }) => (retired ? this.#retired.add(name) : this.#retired.delete(name)),
        () => undefined,
      );
    }
  }

  /** While nothing is drawn, this keeps the proxy's health true and a connection open. A status would read every sequence. */
  async #probe(): Promise<void> {
    const subject = "no server answers";
    try {
      if (!this.#drewSinceProbe)
        await this.client.toText(DEFAULT_SEQUENCE, 1n).catch(unlessAnswered);
      this.#reachable = true;
      if (this.#problems.delete(subject)) this.#log.info({}, "a server answers again");
    } catch (error) {
      this.#reachable = false;
      this.#report(subject, error);
    }
    this.#drewSinceProbe = false;
    if (!this.#closed) this.#timer = setTimeout(() => void this.#probe(), PROBE_EVERY_MS);
  }

  #report(subject: string, error: unknown): void {
    const { reason = "" } = error as { reason?: string };
    if (this.#closed || this.#problems.get(subject) === reason) return;
    this.#problems.set(subject, reason);
    this.#log.warn({ reason }, `${subject}: ${messageOf(error)}`);
  }
}

/** The API promises increasing IDs, and a call that the client split may have met several servers. */
export function increasing(drawn: DrawnBlocks): DrawnBlocks {
  const sorted = [...drawn.blocks].sort((a, b) => (a.first < b.first ? -1 : 1));
  const apart = sorted.every(
    (block, at) => at === 0 || lastOf(sorted[at - 1] as Block) < block.first,
  );
  return { ...drawn, blocks: apart ? sorted : idsOf(sorted).map(single) };
}
