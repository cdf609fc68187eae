import { messageOf } from "../../../client/common/errors.js";
import { describeSkew, isInLine } from "../protocol/clock.js";
import { explain, explainFenced, explainUnwritable } from "../protocol/explanations.js";
import type { Log } from "../runtime.js";
import type { Cluster } from "./cluster.js";
import type { NodeMonitor } from "./node-monitor.js";

/** Says what is wrong with a server's nodes and clocks, to callers and to the log. */
export class ClusterProblems {
  readonly #cluster: Cluster;
  readonly #log: Log;
  #logged = new Set<string>();

  constructor(cluster: Cluster, log: Log) {
    this.#cluster = cluster;
    this.#log = log;
  }

  /** What is wrong with a database, and the cure. */
  of(monitor: NodeMonitor): string | undefined {
    const standing = this.#cluster.standing(monitor);
    if (standing === "down") return `does not answer (${messageOf(monitor.failure?.error)})`;
    if (this.#cluster.mayHaveJoined(monitor)) {
      return "has not been asked since the membership changed. Look again in a few seconds";
    }
    if (standing !== "active") {
      return explain(standing, this.#cluster.offsetOf(monitor), monitor.state?.enrollment?.forgot);
    }
    const { failure, slow } = monitor.writes;
    if (failure !== undefined) return explainUnwritable(failure);
    return slow
      ? "is slow to write, so other nodes are asked first. Look at its disk, locks and standbys"
      : undefined;
  }

  /** Offsets that none of the URLs has been seen to hold, once every URL has answered. */
  offsetsWithoutUrl(): number[] {
    const cluster = this.#cluster;
    // A database in the midst of joining may be about to show the offset.
    const unsure = (monitor: NodeMonitor) =>
      !monitor.state ||
      monitor.state.enrollment?.phase === "joining" ||
      cluster.mayHaveJoined(monitor);
    if (!cluster.membership || cluster.monitors.some(unsure)) return [];
    const held = cluster.monitors.map((monitor) => cluster.offsetOf(monitor));
    return cluster.membership.members
      .map(({ offset }) => offset)
      .filter((offset) => !held.includes(offset));
  }

  /** What stands between this server and each of its nodes, a sentence each. */
  ofNodes(): string[] {
    const cluster = this.#cluster;
    const fenced = cluster.monitors.filter((monitor) => cluster.standing(monitor) === "fenced");
    return [
      ...explainFenced(
        fenced.map((monitor) => ({
          address: `node ${monitor.endpoint.address}`,
          offset: cluster.offsetOf(monitor),
          forgot: monitor.state?.enrollment?.forgot,
        })),
      ),
      ...cluster.monitors.flatMap((monitor) => {
        const problem = !fenced.includes(monitor) && this.of(monitor);
        return problem ? [`node ${monitor.endpoint.address} ${problem}`] : [];
      }),
      ...this.offsetsWithoutUrl().map(
        (offset) =>
          `this server has no URL for the node at offset ${offset}, so it cannot raise ceilings ` +
          "or create sequences. Add it to --db or --db-file",
      ),
    ];
  }

  ofClocks(): string[] {
    const effect = this.#cluster.time.confirmed
      ? "IDs keep to the monotonic clock"
      : "no Snowflake IDs are served until one node agrees";
    return this.#cluster
      .inService()
      .filter(({ monitor }) => !isInLine(monitor.skewMs))
      .map(
        ({ monitor }) =>
          `this server's wall clock is out of line, ${describeSkew(monitor.skewMs)} node ` +
          `${monitor.endpoint.address}; ${effect}. Correct the clock that is wrong`,
      );
  }

  /** Logs each problem when it begins, and says so when the last has ended. */
  logChanges(): void {
    const cluster = this.#cluster;
    if (cluster.monitors.some((monitor) => monitor.untried || cluster.mayHaveJoined(monitor)))
      return;
    const current = [...this.ofNodes(), ...this.ofClocks()];
    // A skew is measured anew at each heartbeat; its figure alone is no news.
    const gist = (warning: string) => warning.replace(/[\d.]+ s /, "");
    for (const warning of current) {
      if (!this.#logged.has(gist(warning))) this.#log.warn({}, warning);
    }
    if (this.#logged.size > 0 && current.length === 0) {
      this.#log.info({}, "all nodes and clocks are in order again");
    }
    this.#logged = new Set(current.map(gist));
  }
}
