import { type Endpoint, NodeMonitor } from "./node-monitor.js";
import {
  isSameMembership,
  type Member,
  type Membership,
  memberWithId,
  newestOf,
} from "../protocol/membership.js";
import type { Log, Runtime } from "../runtime.js";
import { describeSkew, isInLine, ServerTime } from "./server-time.js";
import {
  explain,
  isInService,
  type Standing,
  standingOf,
  trustedMembership,
} from "../protocol/standing.js";

/** A member that is in service, and the way to it. */
export interface ActiveNode {
  readonly monitor: NodeMonitor;
  readonly member: Member;
  readonly membership: Membership;
}

/** A server's view of its nodes: which are usable, under what membership, and what time it is. */
export class Cluster {
  readonly time: ServerTime;
  /** The newest seen; undefined until a node has answered. The first one fixes the cluster id. */
  membership: Membership | undefined;
  #monitors: readonly NodeMonitor[] = [];
  #warnings = new Set<string>();
  readonly #runtime: Runtime;
  readonly #log: Log;
  readonly #onInService: (monitor: NodeMonitor) => void;

  /** `onInService` is called after each heartbeat of a node that is in service. */
  constructor(runtime: Runtime, log: Log, onInService: (monitor: NodeMonitor) => void) {
    this.time = new ServerTime(runtime);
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
    const standing = standingOf(state, this.membership);
    const hasCopy = this.#monitors.some(
      ({ liveState: other }) =>
        other?.enrollment?.nodeId === state.enrollment?.nodeId &&
        other?.enrollment?.fenced === false &&
        other.instance !== state.instance,
    );
    return isInService(standing) && hasCopy ? "copied" : standing;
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

  /** Why a database cannot be reserved from, and the cure. */
  problemOf(monitor: NodeMonitor): string | undefined {
    const standing = this.standing(monitor);
    if (standing === "active") return undefined;
    if (standing === "down") return `does not answer (${monitor.failure ?? ""})`;
    return explain(standing, this.memberOf(monitor)?.offset);
  }

  /** Offsets that none of the URLs has been seen to hold, once every URL has answered. */
  offsetsWithoutUrl(): number[] {
    if (!this.membership || this.#monitors.some((monitor) => !monitor.state)) return [];
    return this.membership.members
      .filter((member) => !this.#monitors.some((monitor) => this.memberOf(monitor) === member))
      .map((member) => member.offset);
  }

  /** What stands between this server and each of its nodes, a sentence each. */
  nodeProblems(): string[] {
    return [
      ...this.#monitors.flatMap((monitor) => {
        const problem = this.problemOf(monitor);
        return problem ? [`node ${monitor.endpoint.address} ${problem}`] : [];
      }),
      ...this.offsetsWithoutUrl().map(
        (offset) =>
          `this server has no URL for the node at offset ${offset}, so it cannot raise ceilings ` +
          "or create sequences. Add it to --db or --db-file",
      ),
    ];
  }

  clockProblems(): string[] {
    const effect = this.time.confirmed
      ? "IDs keep to the monotonic clock"
      : "no Snowflake IDs are served until one node agrees";
    return this.inService()
      .filter(({ monitor }) => !isInLine(monitor.skewMs))
      .map(
        ({ monitor }) =>
          `this server's wall clock is out of line, ${describeSkew(monitor.skewMs)} node ` +
          `${monitor.endpoint.address}; ${effect}. Correct the clock that is wrong`,
      );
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
    this.#logChanges();
  }

  #learnMembership(): void {
    const known = this.membership;
    const held = this.#monitors.flatMap(({ liveState }) => {
      const membership = liveState && trustedMembership(liveState);
      // A joining node may belong to a cluster whose `init` is yet to be run again from the start.
      const ours = known
        ? membership?.clusterId === known.clusterId
        : liveState?.enrollment?.phase !== "joining";
      return membership && ours ? [membership] : [];
    });
    // At the same version, what a node holds goes before what the server remembers.
    const newest = newestOf(known ? [...held, known] : held);
    if (!newest || (known && isSameMembership(known, newest))) return;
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

  #logChanges(): void {
    if (this.#monitors.some((monitor) => monitor.untried)) return;
    const current = [...this.nodeProblems(), ...this.clockProblems()];
    // A skew is measured anew at each heartbeat; its figure alone is no news.
    const gist = (warning: string) => warning.replace(/[\d.]+ s /, "");
    for (const warning of current) {
      if (!this.#warnings.has(gist(warning))) this.#log.warn({}, warning);
    }
    if (this.#warnings.size > 0 && current.length === 0) {
      this.#log.info({}, "all nodes and clocks are in order again");
    }
    this.#warnings = new Set(current.map(gist));
  }
}
