import { messageOf } from "../../../client/common/errors.js";
import { isInLine } from "../protocol/clock.js";
import { isConfirmed } from "../protocol/instance.js";
import { type Member, type Membership, offsetsBeside } from "../protocol/membership.js";
import { describeNodeProblem, fencedProblems, type NodeProblem } from "../protocol/node-problem.js";
import type { Standing } from "../protocol/standing.js";
import type { Log } from "../runtime.js";
import { standingProblem } from "../standing/standing.js";
import type { NodeMonitor } from "./node-monitor.js";

/** What the problems are read from. */
interface ClusterView {
  readonly monitors: readonly NodeMonitor[];
  readonly membership: Membership | undefined;
  readonly time: { readonly confirmed: boolean };
  readonly namesHeld: boolean;
  standing(monitor: NodeMonitor): Standing | "down";
  offsetOf(monitor: NodeMonitor): number | undefined;
  mayHaveJoined(monitor: NodeMonitor): boolean;
  inService(): { monitor: NodeMonitor; member: Member }[];
}

/** Says what is wrong with a server's nodes and clocks, to callers and to the log. */
export class ClusterProblems {
  readonly #cluster: ClusterView;
  readonly #log: Log;
  #logged = new Set<string>();

  constructor(cluster: ClusterView, log: Log) {
    this.#cluster = cluster;
    this.#log = log;
  }

  /** What is wrong with a database. */
  at(monitor: NodeMonitor): NodeProblem | undefined {
    const node = { address: monitor.endpoint.address, offset: this.#cluster.offsetOf(monitor) };
    const standing = this.#cluster.standing(monitor);
    const { state } = monitor;
    if (standing === "down" || !state) {
      // One URL that has never answered, and one offset that none holds, are taken to be each other's.
      const unseen = this.#unseenOffsets();
      const silent = this.#cluster.monitors.filter((other) => !other.state);
      if (unseen.length === 1 && silent.length === 1) node.offset ??= unseen[0];
      return { ...node, code: "down", why: messageOf(monitor.failure?.error) };
    }
    if (this.#cluster.mayHaveJoined(monitor)) return { ...node, code: "unasked" };
    if (standing !== "active") {
      const others = this.#cluster.monitors.flatMap(
        ({ endpoint: { address }, liveState: state }) => (state ? { address, state } : []),
      );
      return standingProblem({ ...node, state }, standing, node.offset, others);
    }
    const { trouble, slow } = monitor.writes;
    if (trouble !== undefined) return { ...node, code: "unwritable", why: trouble };
    if (!isConfirmed(state)) return { ...node, code: "unconfirmed" };
    return slow ? { ...node, code: "slow" } : undefined;
  }

  #unseenOffsets(): number[] {
    const { membership, monitors } = this.#cluster;
    const held = monitors.map((monitor) => this.#cluster.offsetOf(monitor));
    return membership ? offsetsBeside(membership, held) : [];
  }

  list(): NodeProblem[] {
    const held: NodeProblem[] = this.#cluster.namesHeld
      ? [{ code: "names-held", address: "" }]
      : [];
    return [...this.#ofNodes(), ...this.#ofClocks(), ...held];
  }

  /** What stands between this server and each of its nodes, in words for a caller's error. */
  ofNodes(): string[] {
    return this.#ofNodes().map(describeNodeProblem);
  }

  #ofNodes(): NodeProblem[] {
    const cluster = this.#cluster;
    const each = cluster.monitors.flatMap((monitor) => this.at(monitor) ?? []);
    const fenced = each.flatMap((problem) => (problem.code === "fenced" ? problem.nodes : []));
    // A database that has not answered, or is in the midst of joining, may be about to show an offset.
    const isUnsure = (monitor: NodeMonitor) =>
      !monitor.state ||
      monitor.state.enrollment?.phase === "joining" ||
      cluster.mayHaveJoined(monitor);
    const withoutUrl = cluster.monitors.some(isUnsure) ? [] : this.#unseenOffsets();
    return [
      ...fencedProblems(fenced),
      ...each.filter(({ code }) => code !== "fenced"),
      ...withoutUrl.map((offset) => ({ code: "no-url" as const, address: "", offset })),
    ];
  }

  #ofClocks(): NodeProblem[] {
    const steady = this.#cluster.time.confirmed;
    return this.#cluster
      .inService()
      .filter(({ monitor }) => !isInLine(monitor.skewMs))
      .map(({ monitor: { endpoint, skewMs }, member: { offset } }) => ({
        code: "server-clock",
        address: endpoint.address,
        offset,
        skewMs,
        steady,
      }));
  }

  /** Logs each problem when it begins, and says so when the last has ended. */
  logChanges(): void {
    const cluster = this.#cluster;
    if (cluster.monitors.some((monitor) => monitor.untried || cluster.mayHaveJoined(monitor)))
      return;
    const current = this.list();
    // A skew or a cause may differ at each heartbeat, which is no news.
    const gist = (problem: NodeProblem) =>
      problem.code === "fenced"
        ? describeNodeProblem(problem)
        : [problem.code, problem.address, problem.offset].join();
    for (const problem of current) {
      const { code, offset } = problem;
      if (!this.#logged.has(gist(problem)))
        this.#log.warn({ code, offset }, describeNodeProblem(problem));
    }
    if (this.#logged.size > 0 && current.length === 0) {
      this.#log.info({}, "all nodes and clocks are in order again");
    }
    this.#logged = new Set(current.map(gist));
  }
}
