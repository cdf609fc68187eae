import { READ_ONLY } from "../protocol/node-problem.js";
import type { NodeState } from "../protocol/node.js";
import type { Runtime } from "../runtime.js";
import { Instances } from "../standing/instances.js";
import { type Answered, type NodeFailure, SILENCE_MS } from "./endpoint.js";
import { WriteHealth } from "./write-health.js";

/** What a server knows of one database. It asks nothing, and `standing/` draws the conclusions. */
export class NodeFacts {
  readonly writes = new WriteHealth();
  readonly instances = new Instances();
  /**
   * What is yet to be levelled. `unread`: it has been away, and may know what the others do not.
   * `all`: it may lack anything. `names`: it has missed a write of these sequences.
   */
  readonly backlog = { unread: true, all: true, names: new Set<string>() };
  /** Kept while the node is down. */
  state: NodeState | undefined;
  /** Why it counts as down; undefined while it answers. */
  failure: { readonly error: unknown } | undefined = { error: "not tried yet" };
  /** The server's wall clock minus the node's. */
  skewMs = 0;
  roundTripMs = 0;
  /** When the last probe that told anything was begun, on the monotonic clock. */
  askedAtMs = -Infinity;
  probedAtMs = -Infinity;
  /** The instance that took this server's last write, unless the node has been away since. */
  protected wroteAs: string | undefined;
  #silentUntilMs = -Infinity;

  constructor(readonly runtime: Runtime) {}

  /** The state, while the node answers. */
  get liveState(): NodeState | undefined {
    return this.failure ? undefined : this.state;
  }

  get untried(): boolean {
    return this.probedAtMs === -Infinity;
  }

  /** Probes run back to back on a silent node, so this holds only while the silence goes on. */
  get silent(): boolean {
    return this.runtime.monotonicMs() < this.#silentUntilMs;
  }

  /** Whether two instances take turns at this URL. */
  get alternates(): boolean {
    return this.instances.alternates(this.state?.instance ?? "", this.runtime.monotonicMs());
  }

  /** Whether this instance has shown that it takes writes, and has failed none since. */
  get hasWritten(): boolean {
    const { wroteAs, state, writes } = this;
    return wroteAs !== undefined && wroteAs === state?.instance && writes.trouble === undefined;
  }

  markUp({ answer, tookMs }: Answered<NodeState>): void {
    const isSame =
      answer.instance === this.state?.instance &&
      answer.enrollment?.nodeId === this.state.enrollment?.nodeId;
    if (this.failure || !isSame) this.backlog.unread = this.backlog.all = true;
    this.instances.follow(answer, this.state, this.runtime.monotonicMs());
    this.state = answer;
    this.failure = undefined;
    if (answer.readOnly) this.writes.failure = READ_ONLY;
    this.writes.noRoom = answer.noRoom;
    this.roundTripMs = Math.min(SILENCE_MS, tookMs);
    this.#silentUntilMs = -Infinity;
  }

  protected markDown({ failed, error }: NodeFailure): void {
    this.instances.answeringSinceMs = Infinity;
    this.wroteAs = undefined;
    this.failure = { error };
    const silentForMs = failed === "silent" ? 2 * SILENCE_MS : -Infinity;
    this.#silentUntilMs = this.runtime.monotonicMs() + silentForMs;
  }
}
