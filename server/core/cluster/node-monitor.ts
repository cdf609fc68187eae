import { Backoff } from "../../../client/common/backoff.js";
import { messageOf } from "../../../client/common/errors.js";
import type { Node, NodeState, Refusal } from "../protocol/node.js";
import type { Runtime } from "../runtime.js";
import { OwedMarks } from "./owed-marks.js";

/** A node that takes longer than this, connecting included, counts as silent. */
export const SILENCE_MS = 1000;
/** A timeout that fires later than this shows that the server was paused, not the node. */
const STALL_MS = 250;
/** How often a healthy node is asked for its state. `advance` promises to take effect in 10 s. */
const HEARTBEAT_MS = 2000;
/** However many requests are waiting, a node that is down is not probed more often than this. */
const MIN_PROBE_GAP_MS = 40;

export interface Endpoint {
  /** Safe to print: no credentials. */
  readonly address: string;
  readonly node: Node;
}

/** The call failed or timed out. "stalled" says nothing about the node. Either may have committed. */
export type NoAnswer = Refusal<"no-answer" | "stalled">;

/** A server's view of one database: whether it answers, and what it last said about itself. */
export class NodeMonitor {
  readonly endpoint: Endpoint;
  readonly owed = new OwedMarks();
  /** Kept while the node is down. */
  state: NodeState | undefined;
  /** Why it counts as down; undefined while it answers. */
  failure: string | undefined = "not tried yet";
  /** What the last failed statement threw. */
  lastError: unknown;
  /** The server's wall clock minus the node's. */
  skewMs = 0;
  readonly #runtime: Runtime;
  readonly #onProbed: (monitor: NodeMonitor) => Promise<void>;
  readonly #backoff: Backoff;
  #silentUntilMs = -Infinity;
  #probedAtMs = -Infinity;
  #probing: Promise<void> | undefined;
  #cancelProbe: (() => void) | undefined;
  #closed = false;

  constructor(
    endpoint: Endpoint,
    runtime: Runtime,
    onProbed: (monitor: NodeMonitor) => Promise<void>,
  ) {
    this.endpoint = endpoint;
    this.#runtime = runtime;
    this.#onProbed = onProbed;
    this.#backoff = new Backoff({ minDelayMs: 100, maxDelayMs: 1000, random: runtime.random });
  }

  /** The state, while the node answers. */
  get liveState(): NodeState | undefined {
    return this.failure === undefined ? this.state : undefined;
  }

  get untried(): boolean {
    return this.#probedAtMs === -Infinity;
  }

  /** Probes run back to back on a silent node, so this holds only while the silence goes on. */
  get silent(): boolean {
    return this.#runtime.monotonicMs() < this.#silentUntilMs;
  }

  /** Runs one statement. It never rejects, and settles within the silence limit. */
  call<T>(statement: (node: Node) => Promise<T>): Promise<T | NoAnswer> {
    const runtime = this.#runtime;
    const dueMs = runtime.monotonicMs() + SILENCE_MS;
    return new Promise((resolve) => {
      let timedOut = false;
      const cancel = runtime.after(SILENCE_MS, () => {
        timedOut = true;
        const nowMs = runtime.monotonicMs();
        if (nowMs > dueMs + STALL_MS) {
          resolve({ refused: "stalled" });
          return;
        }
        this.#silentUntilMs = nowMs + SILENCE_MS + STALL_MS;
        resolve(this.#fail(`no answer within ${SILENCE_MS} ms`));
      });
      statement(this.endpoint.node).then(
        (answer) => {
          cancel();
          resolve(answer);
        },
        (error: unknown) => {
          cancel();
          if (timedOut) return;
          this.lastError = error;
          this.#silentUntilMs = -Infinity;
          resolve(this.#fail(messageOf(error)));
        },
      );
    });
  }

  /** Asks for the node's state now, or joins a probe that is under way. */
  probe(): Promise<void> {
    const justFailed =
      this.failure !== undefined &&
      this.#runtime.monotonicMs() < this.#probedAtMs + MIN_PROBE_GAP_MS;
    if (!this.#probing && !justFailed && !this.#closed) this.#probing = this.#probe();
    return this.#probing ?? Promise.resolve();
  }

  close(): void {
    this.#closed = true;
    this.#cancelProbe?.();
  }

  async #probe(): Promise<void> {
    this.#cancelProbe?.();
    const startedMs = this.#runtime.monotonicMs();
    const answer = await this.call((node) => node.describe());
    this.#probedAtMs = this.#runtime.monotonicMs();
    // An answer that lay unread through a pause has a stale clock reading.
    const inTime = this.#probedAtMs - startedMs <= SILENCE_MS + STALL_MS;
    if ("refused" in answer) {
      this.#backoff.fail();
    } else if (inTime) {
      this.state = answer;
      this.failure = undefined;
      this.#silentUntilMs = -Infinity;
      this.#backoff.succeed();
    }
    if (inTime && !this.#closed) await this.#onProbed(this);
    this.#probing = undefined;
    if (this.silent || !inTime) this.#probeAfter(0);
    else this.#probeAfter(this.failure === undefined ? HEARTBEAT_MS : this.#backoff.delayMs());
  }

  #fail(failure: string): NoAnswer {
    if (this.failure === undefined && !this.#probing) this.#probeAfter(MIN_PROBE_GAP_MS);
    this.failure = failure;
    return { refused: "no-answer" };
  }

  #probeAfter(delayMs: number): void {
    this.#cancelProbe?.();
    if (this.#closed) return;
    this.#cancelProbe = this.#runtime.after(delayMs, () => {
      this.#probing ??= this.#probe();
    });
  }
}
