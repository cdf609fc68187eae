import { type Member, type Membership, offsetFor } from "../protocol/membership.js";
import type { NodeState, WitnessRequest } from "../protocol/node.js";
import {
  isInService,
  membershipToFollow,
  type Standing,
  standingOf,
  vouchedMembership,
} from "../protocol/standing.js";
import type { Log, Runtime } from "../runtime.js";
import type { Endpoint } from "./endpoint.js";
import { NodeMonitor } from "./node-monitor.js";
import { ClusterProblems } from "./problems.js";
import { ReceiptBook } from "./receipts.js";
import { ServerTime } from "./server-time.js";

/** A member that is in service, and the way to it. */
export interface ActiveNode {
  readonly monitor: NodeMonitor;
  readonly member: Member;
  readonly membership: Membership;
}

/** A server's view of its nodes: which are usable, under what membership, and what time it is. */
export class Cluster {
  readonly time: ServerTime;
  readonly problems: ClusterProblems;
  /** The newest seen; undefined until a node has answered. The first one fixes the cluster id. */
  membership: Membership | undefined;
  #monitors: readonly NodeMonitor[] = [];
  #membershipChangedAtMs = -Infinity;
  readonly #receipts = new ReceiptBook();
  readonly #runtime: Runtime;
  readonly #log: Log;
  readonly #onInService: (monitor: NodeMonitor) => void;

  /** `onInService` is called after each heartbeat of a node that is in service. */
  constructor(runtime: Runtime, log: Log, onInService: (monitor: NodeMonitor) => void) {
    this.time = new ServerTime(runtime);
    this.problems = new ClusterProblems(this, log);
    this.#runtime = runtime;
    this.#log = log;
    this.#onInService = onInService;
  }

  get monitors(): readonly NodeMonitor[] {
    return this.#monitors;
  }

  /** Replaces the list of databases, keeping what it knows of those that stay, and probes them. */
  async setEndpoints(endpoints: readonly Endpoint[]): Promise<void> {
    const before = this.#monitors;
    this.#monitors = endpoints.map(
      (endpoint) =>
        before.find((monitor) => monitor.endpoint === endpoint) ??
        new NodeMonitor(endpoint, {
          runtime: this.#runtime,
          receipts: this.#receipts.all,
          onReceipt: (monitor, receipt) => {
            // What a copy acknowledged would fence the original.
            if (this.standing(monitor) !== "copied") this.#receipts.keep(receipt);
          },
          onProbed: (monitor) => this.#afterProbe(monitor),
        }),
    );
    for (const monitor of before) if (!this.#monitors.includes(monitor)) monitor.close();
    await this.refresh();
  }

  /** Brings the view up to date. Silent nodes are being probed already, and are not waited for. */
  async refresh(): Promise<void> {
    await Promise.all(
      this.#monitors.filter((monitor) => !monitor.silent).map((monitor) => monitor.probe()),
    );
    await Promise.all(this.#monitors.map((monitor) => this.#catchUp(monitor)));
  }

  close(): void {
    for (const monitor of this.#monitors) monitor.close();
    this.#monitors = [];
  }

  standing(monitor: NodeMonitor): Standing | "down" {
    const state = monitor.liveState;
    if (!state) return "down";
    return standingOf(state, this.membership, this.#liveStates());
  }

  /** The offset that the database holds, or is being recovered to. */
  offsetOf(monitor: NodeMonitor): number | undefined {
    return this.membership && offsetFor(this.membership, monitor.state?.enrollment?.nodeId);
  }

  /** Whether a database seems to hold no offset, going by a probe older than the membership. */
  mayHaveJoined(monitor: NodeMonitor): boolean {
    return monitor.askedAtMs < this.#membershipChangedAtMs && this.offsetOf(monitor) === undefined;
  }

  /** The members that are in service, in offset order. */
  inService(): ActiveNode[] {
    const { membership } = this;
    if (!membership) return [];
    const serving = this.#monitors.filter((monitor) => isInService(this.standing(monitor)));
    const nodes = [];
    for (const member of membership.members) {
      const monitor = serving.find(({ state }) => state?.enrollment?.nodeId === member.nodeId);
      if (monitor) nodes.push({ monitor, member, membership });
    }
    return nodes;
  }

  /** Whether every member is in service. */
  isWhole(): boolean {
    return this.inService().length === this.membership?.members.length;
  }

  /** The members that can be reserved from, in offset order. */
  activeNodes(): ActiveNode[] {
    return this.inService().filter(({ monitor }) => monitor.state?.enrollment?.phase === "active");
  }

  /** Notes a mark that a witness did not take. One that is merely slow is sent it at once. */
  owe(monitor: NodeMonitor, request: WitnessRequest): void {
    monitor.owed.add(request);
    const usable = monitor.writes.failure === undefined && isInService(this.standing(monitor));
    if (usable) void this.#deliverOwed(monitor);
  }

  async #afterProbe(monitor: NodeMonitor): Promise<void> {
    const state = monitor.liveState;
    if (state) this.#learnMembership();
    if (state && isInService(this.standing(monitor)))
      monitor.skewMs = this.time.compare(state.clockMs);
    await this.#catchUp(monitor);
    if (isInService(this.standing(monitor))) {
      if (!state?.readOnly) void this.#testWrites(monitor);
      this.#onInService(monitor);
    }
    this.problems.logChanges();
  }

  /** Only a write shows that a node can write. What it is owed is the truest test. */
  async #testWrites(monitor: NodeMonitor): Promise<void> {
    const { membership } = this;
    const { writes, owed } = monitor;
    if (writes.failure !== undefined && writes.unsettled > 0) return;
    if (owed.size > 0) {
      await this.#deliverOwed(monitor);
    } else if (membership && writes.isTestDue(this.#runtime.monotonicMs())) {
      await monitor.write((node) => node.tryWrite({ membership }));
    }
  }

  #deliverOwed(monitor: NodeMonitor): Promise<void> {
    return monitor.owed.deliver(async (sequences) => {
      const { membership } = this;
      const answer =
        membership && (await monitor.write((node) => node.merge({ membership, sequences })));
      if (!answer || "refused" in answer) return "not taken";
      return monitor.writes.rank === 0 ? "prompt" : "late";
    });
  }

  #liveStates(): NodeState[] {
    return this.#monitors.map(({ liveState }) => liveState).filter((state) => state !== undefined);
  }

  #learnMembership(): void {
    const newest = membershipToFollow(this.#liveStates(), this.membership);
    if (!newest || newest === this.membership) return;
    if (this.membership) this.#membershipChangedAtMs = this.#runtime.monotonicMs();
    this.membership = newest;
    this.#receipts.trim(newest);
    const { clusterId, version, step, members } = newest;
    const offsets = members.map((member) => member.offset);
    this.#log.info({ clusterId, version, step, offsets }, "following membership");
  }

  /** Copies the newer membership to a node that is behind. One that was forced out then stops. */
  async #catchUp(monitor: NodeMonitor): Promise<void> {
    const { membership } = this;
    const held = monitor.liveState && vouchedMembership(monitor.liveState);
    if (!membership || held?.clusterId !== membership.clusterId) return;
    const { writes } = monitor;
    if (held.version >= membership.version || (writes.rank > 0 && writes.unsettled > 0)) return;
    const adopting = monitor.write((node) => node.adopt({ membership }));
    if (writes.rank === 0) await adopting;
  }
}
