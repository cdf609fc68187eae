import { describeSkew, isInLine } from "../protocol/clock.js";
import { explain } from "../protocol/standing.js";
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

  /** Why a database cannot be reserved from, and the cure. */
  of(monitor: NodeMonitor): string | undefined {
    const standing = this.#cluster.standing(monitor);
    if (standing === "active") return undefined;
    if (standing === "down") return `does not answer (${monitor.failure ?? ""})`;
    return explain(standing, this.#cluster.memberOf(monitor)?.offset);
  }

  /** Offsets that none of the URLs has been seen to hold, once every URL has answered. */
  offsetsWithoutUrl(): number[] {
    if (!this.#cluster.membership || this.#cluster.monitors.some((monitor) => !monitor.state))
      return [];
    return this.#cluster.membership.members
      .filter(
        (member) =>
          !this.#cluster.monitors.some((monitor) => this.#cluster.memberOf(monitor) === member),
      )
      .map((member) => member.offset);
  }

  /** What stands between this server and each of its nodes, a sentence each. */
  ofNodes(): string[] {
    return [
      ...this.#cluster.monitors.flatMap((monitor) => {
        const problem = this.of(monitor);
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
    if (this.#cluster.monitors.some((monitor) => monitor.untried)) return;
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
