import {
  type Node,
  OtherInstance,
  type Receipt,
  type Receipts,
  type Refusal,
} from "../protocol/node.js";
import type { Runtime } from "../runtime.js";
import {
  type Answered,
  type Endpoint,
  type NodeFailure,
  send,
  type Sending,
  SILENCE_MS,
} from "./endpoint.js";
import { Heartbeat } from "./heartbeat.js";
import { NodeFacts } from "./node-facts.js";

/** A write that takes longer than this, beyond the usual round trip, lags. */
const LAG_MS = 250;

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

/** The way to one database. What becomes of each statement goes into the facts. */
export class NodeMonitor extends NodeFacts {
  readonly endpoint: Endpoint;
  readonly #context: MonitorContext;
  /** The reads that wait, each with how to fail it: once one has met silence, all have. */
  readonly #reads = new Set<(answer: NoAnswer) => void>();
  readonly #heartbeat = new Heartbeat(this, {
    describe: () => this.#send((node) => node.describe()),
    onFailure: (failure) => this.#onFailure(failure),
    onProbed: () => this.#context.onProbed(this),
  });

  constructor(endpoint: Endpoint, context: MonitorContext) {
    super(context.runtime);
    this.endpoint = endpoint;
    this.#context = context;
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
        resolve("answer" in result ? result.answer : this.#onFailure(result));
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
      const cancelTimer = this.runtime.after(LAG_MS + this.roundTripMs, () => {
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
      if (!("refused" in answer)) {
        writes.succeeded(this.runtime.monotonicMs(), timing);
        this.wroteAs = state?.instance;
      }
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
      return this.#onFailure(result);
    if (writes.failure === undefined) void this.probe();
    writes.failed(this.runtime.monotonicMs(), result.error);
    return { refused: "no-answer" };
  }

  /** Asks for the node's state now, or joins a probe that is under way. */
  probe(): Promise<void> {
    return this.#heartbeat.now();
  }

  close(): void {
    this.#heartbeat.close();
  }

  #onFailure(failure: NodeFailure): NoAnswer {
    if (failure.failed === "stalled") return { refused: "stalled" };
    if (failure.error instanceof OtherInstance) {
      void this.probe();
      return RESTARTED;
    }
    if (!this.failure) this.#heartbeat.after();
    this.markDown(failure);
    if (failure.failed === "silent") for (const fail of this.#reads) fail({ refused: "no-answer" });
    return { refused: "no-answer" };
  }

  async #send<T>(
    statement: (node: Node) => Promise<T>,
    onSent?: Sending["onSent"],
  ): Promise<Answered<T> | NodeFailure> {
    const { runtime, receipts, isApart } = this.#context;
    const budgetMs = SILENCE_MS + this.roundTripMs;
    const askedMs = runtime.monotonicMs();
    // No instance is called "". A copy is shown no receipt, unless it has seen them already.
    const isJudged = !isApart(this) || this.state?.enrollment?.lacksReceipt;
    const instance = (isJudged && this.state?.instance) || "";
    const expectation = () => ({ instance, receipts: receipts() });
    const result = await send(this.endpoint, statement, { runtime, expectation, budgetMs, onSent });
    if ("failed" in result && result.error instanceof OtherInstance)
      this.instances.meet(result.error.instance, askedMs, runtime.monotonicMs());
    return result;
  }
}
