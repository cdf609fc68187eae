import { Backoff } from "../../../client/common/backoff.js";
import { messageOf } from "../../../client/common/errors.js";
import { JobLimiter } from "../job-limiter.js";
import { READ_ONLY } from "../protocol/node-problem.js";
import {
  type Node,
  type NodeState,
  OtherInstance,
  type Receipt,
  type Receipts,
  type Refusal,
} from "../protocol/node.js";
import type { Runtime } from "../runtime.js";
import { Backlog } from "./backlog.js";
import {
  type Answered,
  type Endpoint,
  type NodeFailure,
  send,
  type Sending,
  SILENCE_MS,
} from "./endpoint.js";
import { Instances } from "./instances.js";
import { WriteHealth } from "./write-health.js";

/** A write that takes longer than this, beyond the usual round trip, lags. */
const LAG_MS = 250;
/** How often a healthy node is asked for its state. `advance` promises to take effect in 10 s. */
export const HEARTBEAT_MS = 2000;
/** How often a node is asked while it waits to be confirmed, or has a twin. */
const DOUBT_HEARTBEAT_MS = 1000;
/** However many requests are waiting, a node that is down is not probed more often than this. */
const MIN_PROBE_GAP_MS = 40;
/** So that many ordered sequences leave connections for heartbeats and reservations. */
const ROUNDS_AT_ONCE = 4;

/**
 * The call failed or timed out, and may have committed. "stalled" says nothing about the node.
 * "restarted": it met another instance than the one that the server knew, and did not run.
 */
export type NoAnswer = Refusal<"no-answer" | "stalled" | "restarted">;

const RESTARTED: NoAnswer = { refused: "restarted" };

export interface MonitorContext {
  readonly runtime: Runtime;
  /** Whether the database is of another copy of the cluster. It is then only watched. */
  readonly isApart: (monitor: NodeMonitor) => boolean;
  readonly receipts: () => Receipts;
  readonly onReceipt: (receipt: Receipt) => void;
  readonly onProbed: (monitor: NodeMonitor) => Promise<void>;
}

/** A server's view of one database: whether it answers and writes, and what it last said of itself. */
export class NodeMonitor {
  readonly endpoint: Endpoint;
  readonly writes = new WriteHealth();
  readonly backlog = new Backlog();
  readonly instances = new Instances();
  readonly rounds = new JobLimiter(ROUNDS_AT_ONCE);
  /** Kept while the node is down. */
  state: NodeState | undefined;
  /** Why it counts as down; undefined while it answers. */
  failure: { readonly error: unknown } | undefined = { error: "not tried yet" };
  /** The server's wall clock minus the node's. */
  skewMs = 0;
  /** When the last probe that told anything was begun, on the monotonic clock. */
  askedAtMs = -Infinity;
  readonly #context: MonitorContext;
  readonly #backoff: Backoff;
  /** The reads that wait, each with how to fail it: once one has met silence, all have. */
  readonly #reads = new Set<(answer: NoAnswer) => void>();
  #roundTripMs = 0;
  #silentUntilMs = -Infinity;
  #probedAtMs = -Infinity;
  #probing: Promise<void> | undefined;
  #cancelProbe: (() => void) | undefined;
  #closed = false;

  constructor(endpoint: Endpoint, context: MonitorContext) {
    this.endpoint = endpoint;
    this.#context = context;
    this.#backoff = new Backoff({
      minDelayMs: 100,
      maxDelayMs: 1000,
      random: context.runtime.random,
    });
  }

  /** The state, while the node answers. */
  get liveState(): NodeState | undefined {
    return this.failure ? undefined : this.state;
  }

  get untried(): boolean {
    return this.#probedAtMs === -Infinity;
  }

  /** Probes run back to back on a silent node, so this holds only while the silence goes on. */
  get silent(): boolean {
    return this.#nowMs() < this.#silentUntilMs;
  }

  /** Whether two instances take turns at this URL. */
  get alternates(): boolean {
    return (
      this.state !== undefined && this.instances.alternates(this.state.instance, this.#nowMs())
    );
  }

  /** Runs a statement that writes nothing. If it fails, the node is down. It never rejects. */
  async read<T>(statement: (node: Node) => Promise<T>): Promise<T | NoAnswer> {
    const answer = await this.#read(statement);
    if (answer !== RESTARTED) return answer;
    await this.probe();
    return this.#read(statement);
  }

  #read<T>(statement: (node: Node) => Promise<T>): Promise<T | NoAnswer> {
    if (this.#context.isApart(this)) return Promise.resolve({ refused: "no-answer" });
    return new Promise((resolve) => {
      this.#reads.add(resolve);
      void this.#send(statement).then((result) => {
        this.#reads.delete(resolve);
        resolve("answer" in result ? result.answer : this.#markDown(result));
      });
    });
  }

  /** Runs a statement that writes. If it fails or lags, a probe finds out whether reads do too. */
  async write<T extends object>(
    statement: (node: Node) => Promise<T>,
    onLag?: () => void,
  ): Promise<T | NoAnswer> {
    if (this.#context.isApart(this)) return { refused: "no-answer" };
    const { writes, state } = this;
    const timing = { lagged: false };
    const result = await this.#send(statement, () => {
      writes.unsettled++;
      const cancelTimer = this.#context.runtime.after(LAG_MS + this.#roundTripMs, () => {
        timing.lagged = true;
        if (writes.rank === 0) void this.probe();
        writes.lagged();
        onLag?.();
      });
      return () => {
        writes.unsettled--;
        cancelTimer();
      };
    });
    if ("answer" in result) {
      const answer: T & { receipt?: Receipt } = result.answer;
      if (!("refused" in answer)) writes.succeeded(this.#nowMs(), timing);
      if (answer.receipt)
        this.#context.onReceipt({
          ...answer.receipt,
          instance: state?.instance,
          atMs: state?.clockMs,
        });
      return answer;
    }
    this.backlog.all = true;
    if (!result.sent || result.failed === "stalled" || result.error instanceof OtherInstance)
      return this.#markDown(result);
    if (writes.failure === undefined) void this.probe();
    writes.failure = messageOf(result.error);
    return { refused: "no-answer" };
  }

  /** Asks for the node's state now, or joins a probe that is under way. */
  probe(): Promise<void> {
    const justFailed = this.failure && this.#nowMs() < this.#probedAtMs + MIN_PROBE_GAP_MS;
    if (!this.#probing && !justFailed && !this.#closed) this.#probing = this.#probe();
    return this.#probing ?? Promise.resolve();
  }

  close(): void {
    this.#closed = true;
    this.#cancelProbe?.();
  }

  async #probe(): Promise<void> {
    this.#cancelProbe?.();
    const askedAtMs = this.#nowMs();
    // Two at once take two connections, which a balancer may have given to two copies.
    if (this.#isInDoubt())
      void this.#send((node) => node.describe()).then((second) => {
        if ("answer" in second)
          this.instances.meet(second.answer.instance, askedAtMs, this.#nowMs());
      });
    const before = this.state?.instance;
    const result = await this.#send((node) => node.describe());
    this.#probedAtMs = this.#nowMs();
    // An answer that lay unread through a pause has a stale clock reading.
    const paused = "answer" in result ? result.stale : result.failed === "stalled";
    if (!paused) this.askedAtMs = askedAtMs;
    if (!("answer" in result)) {
      this.#markDown(result);
      this.#backoff.fail();
    } else if (!paused) {
      this.instances.meet(result.answer.instance, askedAtMs, this.#probedAtMs);
      this.#markUp(result);
    }
    if (!paused && !this.#closed) await this.#context.onProbed(this);
    this.#probing = undefined;
    if (this.silent || paused) this.#probeAfter(0);
    else if (this.failure) this.#probeAfter(this.#backoff.delayMs());
    // A new instance has not looked at the receipts yet.
    else if (this.state?.instance !== before && !this.alternates) this.#probeAfter(0);
    else this.#probeAfter(this.#isInDoubt() ? DOUBT_HEARTBEAT_MS : HEARTBEAT_MS);
  }

  #isInDoubt(): boolean {
    const enrollment = this.liveState?.enrollment;
    return this.alternates || (enrollment?.confirmed === false && !enrollment.fenced);
  }

  #markUp({ answer, tookMs }: Answered<NodeState>): void {
    const isSame =
      answer.instance === this.state?.instance &&
      answer.enrollment?.nodeId === this.state.enrollment?.nodeId;
    if (this.failure || !isSame) this.backlog.wasAway();
    this.instances.follow(answer, this.state, this.#nowMs());
    this.state = answer;
    this.failure = undefined;
    if (answer.readOnly) this.writes.failure = READ_ONLY;
    this.#roundTripMs = Math.min(SILENCE_MS, tookMs);
    this.#silentUntilMs = -Infinity;
    this.#backoff.succeed();
  }

  #markDown({ failed, error }: NodeFailure): NoAnswer {
    if (failed === "stalled") return { refused: "stalled" };
    if (error instanceof OtherInstance) {
      void this.probe();
      return RESTARTED;
    }
    this.instances.answeringSinceMs = Infinity;
    if (!this.failure && !this.#probing) this.#probeAfter(MIN_PROBE_GAP_MS);
    this.failure = { error };
    this.#silentUntilMs = failed === "silent" ? this.#nowMs() + 2 * SILENCE_MS : -Infinity;
    if (failed === "silent") for (const fail of this.#reads) fail({ refused: "no-answer" });
    return { refused: "no-answer" };
  }

  async #send<T>(
    statement: (node: Node) => Promise<T>,
    onSent?: Sending["onSent"],
  ): Promise<Answered<T> | NodeFailure> {
    const { runtime, receipts, isApart } = this.#context;
    const budgetMs = SILENCE_MS + this.#roundTripMs;
    const askedMs = this.#nowMs();
    // No instance is called "". A twin is shown no receipt, unless it has seen them already.
    const isJudged = !isApart(this) || this.state?.enrollment?.lacksReceipt;
    const instance = (isJudged && this.state?.instance) || "";
    const expectation = () => ({ instance, receipts: receipts() });
    const result = await send(this.endpoint, statement, { runtime, expectation, budgetMs, onSent });
    if ("failed" in result && result.error instanceof OtherInstance)
      this.instances.meet(result.error.instance, askedMs, this.#nowMs());
    return result;
  }

  #probeAfter(delayMs: number): void {
    this.#cancelProbe?.();
    if (this.#closed) return;
    this.#cancelProbe = this.#context.runtime.after(delayMs, () => {
      this.#probing ??= this.#probe();
    });
  }

  #nowMs(): number {
    return this.#context.runtime.monotonicMs();
  }
}
