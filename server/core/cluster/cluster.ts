import { type Member, type Membership, memberWithId } from "../protocol/membership.js";
import type { NodeState } from "../protocol/node.js";
import {
  isInService,
  membershipToFollow,
  type Standing,
  standingOf,
  trustedMembership,
} from "../protocol/standing.js";
import type { Log, Runtime } from "../runtime.js";
import { type Endpoint, NodeMonitor } from "./node-monitor.js";
import { ClusterProblems } from "./problems.js";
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
        new NodeMonitor(endpoint, this.#runtime, (monitor) => this.#afterProbe(monitor)),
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

  memberOf(monitor: NodeMonitor): Member | undefined {
    return this.membership && memberWithId(this.membership, monitor.state?.enrollment?.nodeId);
  }

  /** The members that are in service, in offset order. */
  inService(): ActiveNode[] {
    const { membership } = this;
    if (!membership) return [];
    return membership.members.flatMap((member) => {
      const monitor = this.#monitors.find(
        (monitor) =>
          monitor.state?.enrollment?.nodeId === member.nodeId &&
          isInService(this.standing(monitor)),
      );
      return monitor ? [{ monitor, member, membership }] : [];
    });
  }

  /** The members that can be reserved from, in offset order. */
  activeNodes(): ActiveNode[] {
    return this.inService().filter(({ monitor }) => monitor.state?.enrollment?.phase === "active");
  }

  async #afterProbe(monitor: NodeMonitor): Promise<void> {
    const state = monitor.liveState;
    if (state) this.#learnMembership();
    if (state && isInService(this.standing(monitor)))
      monitor.skewMs = this.time.compare(state.clockMs);
    await this.#catchUp(monitor);
    if (isInService(this.standing(monitor))) {
      void monitor.owed.deliver(async (sequences) => {
        const { membership } = this;
        if (!membership) return false;
        return !(
          "refused" in (await monitor.call((node) => node.merge({ membership, sequences })))
        );
      });
      this.#onInService(monitor);
    }
    this.problems.logChanges();
  }

  #liveStates(): NodeState[] {
    return this.#monitors.flatMap(({ liveState }) => liveState ?? []);
  }

  #learnMembership(): void {
    const newest = membershipToFollow(this.#liveStates(), this.membership);
    if (!newest || newest === this.membership) return;
    this.membership = newest;
    const { clusterId, version, step, members } = newest;
    const offsets = members.map((member) => member.offset);
    this.#log.info({ clusterId, version, step, offsets }, "following membership");
  }

  /** Copies the newer membership to a node that is behind. One that was forced out then stops. */
  async #catchUp(monitor: NodeMonitor): Promise<void> {
    const { membership } = this;
    const held = monitor.liveState && trustedMembership(monitor.liveState);
    if (!membership || held?.clusterId !== membership.clusterId) return;
    if (held.version < membership.version) await monitor.call((node) => node.adopt({ membership }));
  }
}
