import type { Cluster } from "../core/cluster/cluster.js";
import { standingOf } from "../core/standing/standing.js";
import type { Log } from "../core/runtime.js";
import type { Copied } from "./embedded.js";
import { type OpenEndpoint, openEndpoint } from "./remote.js";
import { isAccessRefused } from "./sqlstate.js";
import { addressOf, warningOf } from "./url.js";

const MAX_URLS = 64;

/** The databases that a server has open, kept in step with its cluster. */
export class NodeList {
  readonly #cluster: Cluster;
  readonly #log: Log;
  #endpoints = new Map<string, OpenEndpoint>();

  constructor(cluster: Cluster, log: Log) {
    this.#log = log;
    this.#cluster = cluster;
  }

  /** Connections to URLs that stay are kept. A bad list changes nothing. */
  async setUrls(urls: readonly string[]): Promise<void> {
    if (urls.length === 0 || urls.length > MAX_URLS) {
      throw new RangeError(`a server takes 1 to ${MAX_URLS} database URLs; got ${urls.length}`);
    }
    urls.forEach(addressOf);
    const before = this.#endpoints;
    this.#endpoints = new Map(urls.map((url) => [url, before.get(url) ?? openEndpoint(url)]));
    for (const url of urls.filter((url) => !before.has(url))) {
      const warning = warningOf(url);
      if (warning) this.#log.warn({}, warning);
    }
    const dropped = [...before].filter(([url]) => !this.#endpoints.has(url));
    await this.#cluster.setEndpoints([...this.#endpoints.values()]);
    for (const [, endpoint] of dropped) await endpoint.close();
  }

  async setEmbedded(dataDir: string | undefined, copied?: Copied): Promise<void> {
    const { openEmbedded } = await import("./embedded.js").catch((cause: unknown) => {
      throw new Error(
        "the embedded node needs ticketd's optional dependencies. Install them with " +
          "`npm install --include=optional`, or use Postgres with `ticketd serve --db URL`",
        { cause },
      );
    });
    const endpoint = await openEmbedded(dataDir, copied, this.#log);
    this.#endpoints.set(endpoint.address, endpoint);
    await this.#cluster.setEndpoints([endpoint]);
  }

  /**
   * Refuses to start on a list that waiting cannot mend. Nodes that are down or being recovered are
   * no reason: the server starts unready, and takes them when they come.
   */
  checkUsable(): void {
    const cluster = this.#cluster;
    const known = cluster.monitors.filter((monitor) => monitor.liveState?.enrollment);
    if (new Set(known.map((monitor) => monitor.state?.enrollment?.membership.clusterId)).size > 1) {
      // Servers that each settled on another one would give out the same IDs.
      throw new Error(
        `${known.map((monitor) => monitor.endpoint.address).join(", ")} are not all of one cluster: ` +
          "one belongs to another cluster. Correct the list of URLs; `ticketd node list` shows them",
      );
    }
    const hopeless = cluster.monitors.every(({ liveState, failure }) =>
      liveState
        ? ["empty", "no-fsync", "no-timeline", "old-schema", "new-schema"].includes(
            standingOf(liveState),
          )
        : isAccessRefused(failure?.error),
    );
    if (hopeless) throw new Error(`no node can be used: ${cluster.problems.ofNodes().join("; ")}`);
  }

  async close(): Promise<void> {
    for (const endpoint of this.#endpoints.values()) await endpoint.close();
    this.#endpoints.clear();
  }
}
