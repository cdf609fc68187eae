import type { Expectation, Node } from "../protocol/node.js";
import type { Runtime } from "../runtime.js";

/** A node that sends nothing for this long, beyond its usual round trip, counts as silent. */
export const SILENCE_MS = 1000;
export const NO_ANSWER = `no answer within ${SILENCE_MS} ms`;
/** A timeout that fires later than this shows that the server was paused, not the node. */
const STALL_MS = 250;

/** The way to one database. */
export interface Endpoint {
  /** Safe to print: no credentials. */
  readonly address: string;
  /**
   * A connection for one statement, which will carry this expectation. Connecting has a budget of its
   * own, and rejects with `Silence` if the database stops making progress.
   */
  connect(expectation: () => Expectation): Promise<NodeConnection>;
}

export interface NodeConnection {
  readonly node: Node;
  /** A likely cause, should the statement get no answer. */
  readonly whySilent?: string;
  /** Called once, when the statement has settled. */
  release(): void;
  /** Called before that, if nobody waits for it any longer: it is to end in the database too. */
  giveUp(): void;
}

export class Silence extends Error {}

export interface NodeFailure {
  /** "stalled": the server itself was paused, which says nothing about the node. */
  readonly failed: "silent" | "error" | "stalled";
  readonly error?: unknown;
  /** If so, it may have committed. */
  readonly sent: boolean;
}

export interface Answered<T> {
  readonly answer: T;
  readonly tookMs: number;
  /** It lay unread through a pause of the server. */
  readonly stale: boolean;
}

export interface Sending {
  readonly runtime: Runtime;
  readonly expectation: () => Expectation;
  /** From when the statement is sent. */
  readonly budgetMs: number;
  /** Hears that the statement is on its way. What it returns hears that it has settled. */
  readonly onSent?: () => () => void;
}

/** Runs one statement, and gives up on it when its budget is spent. It never rejects. */
export function send<T>(
  endpoint: Endpoint,
  statement: (node: Node) => Promise<T>,
  { runtime, expectation, budgetMs, onSent }: Sending,
): Promise<Answered<T> | NodeFailure> {
  return new Promise((resolve) => {
    const run = (connection: NodeConnection) => {
      const sentMs = runtime.monotonicMs();
      const wasPaused = () => runtime.monotonicMs() - sentMs > budgetMs + STALL_MS;
      const onSettled = onSent?.();
      const cancelTimer = runtime.after(budgetMs, () => {
        connection.giveUp();
        const error = new Silence([NO_ANSWER, connection.whySilent].filter(Boolean).join("; "));
        resolve({ failed: wasPaused() ? "stalled" : "silent", error, sent: true });
      });
      const settle = (result: Answered<T> | NodeFailure) => {
        cancelTimer();
        connection.release();
        onSettled?.();
        resolve(result);
      };
      statement(connection.node).then(
        (answer) => settle({ answer, tookMs: runtime.monotonicMs() - sentMs, stale: wasPaused() }),
        (error: unknown) => settle({ failed: "error", error, sent: true }),
      );
    };
    endpoint.connect(expectation).then(run, (error: unknown) => {
      resolve({ failed: error instanceof Silence ? "silent" : "error", error, sent: false });
    });
  });
}
