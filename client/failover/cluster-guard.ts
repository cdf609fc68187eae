import { TicketdError } from "../common/errors.js";
import { CLUSTER_HEADER } from "../common/reasons.js";
import type { ProbeOutcome } from "./channel.js";
import type { Link } from "./link.js";
import type { Platform, Timer } from "./platform.js";

export interface ClusterGuardOptions {
  readonly platform: Platform;
  /** The only cluster that will do. Absent, the servers decide. */
  readonly clusterId: string | undefined;
  /** Lets the servers decide even after an ID has been given out. */
  readonly followCluster?: boolean;
  /** How long a roll call waits for the others once one server has answered. */
  readonly graceMs: number;
  readonly onStranger: (error: TicketdError) => void;
}

/** What the guard needs of the `ServerList` that holds it. */
interface Servers {
  readonly links: readonly Link[];
  readonly preferred: readonly Link[];
  readonly resolving: boolean;
  notify(): void;
}

/**
 * Keeps a client to one cluster, since two clusters give out the same IDs. A stranger is a server
 * that answers for another one. A roll call probes every server but the fallbacks, so that each says
 * its cluster before any is asked for IDs.
 */
export class ClusterGuard {
  /** The cluster in use. */
  clusterId: string | undefined;
  /** Set while the servers disagree and none of them is of the cluster in use. Calls fail with it. */
  mix: TicketdError | undefined;
  readonly #options: ClusterGuardOptions;
  readonly #list: Servers;
  readonly #reported = new WeakSet<Link>();
  /** Whether the cluster in use can no longer change. */
  #kept: boolean;
  #rollCallDue = false;
  #rollCall: { probes: Map<Link, "sent" | "ended">; graceTimer?: Timer } | undefined;

  constructor(list: Servers, options: ClusterGuardOptions) {
    this.#list = list;
    this.#options = options;
    this.clusterId = options.clusterId;
    this.#kept = options.clusterId !== undefined;
  }

  /** An ID from this link is about to be given out. Any other cluster could give the same one. */
  keepTo(link: Link): void {
    if (this.#kept || this.#options.followCluster) return;
    this.#kept = true;
    this.clusterId = link.clusterId;
  }

  /** Begins a roll call if one is due. No request may be sent until that has ended. */
  awaitsRollCall(): boolean {
    if (this.#rollCallDue && !this.#rollCall) {
      this.#rollCall = { probes: new Map() };
      this.#callRoll();
    }
    return this.#rollCallDue;
  }

  /** Servers that nobody can be compared with are all asked first, as at the start. */
  listChanged(hasNewcomers: boolean): void {
    if (hasNewcomers && !this.#kept && !this.#isVouchedFor()) this.#rollCallDue = true;
    this.#callRoll();
    this.#review();
  }

  probed(link: Link, { clusterId, unreachable }: ProbeOutcome): void {
    this.heard(link, clusterId);
    if (!this.#rollCall) return;
    this.#rollCall.probes.set(link, "ended");
    if (unreachable === undefined) {
      // From the first answer, since a process that has just started is slow to connect to anyone.
      const { platform, graceMs } = this.#options;
      this.#rollCall.graceTimer ??= platform.after(graceMs, () => this.#endWithoutTheRest());
    }
    this.#callRoll();
  }

  /** Notes the cluster that an answer names. A server that has yet to reach a node names none. */
  heard(link: Link, clusterId: string | undefined): void {
    if (clusterId === undefined || clusterId === link.clusterId) return;
    link.clusterId = clusterId;
    this.#review();
  }

  /** Why the link's last answer must not be used, if it must not. */
  objectionTo({ clusterId }: Link): TicketdError | undefined {
    if (this.mix) return this.mix;
    if (clusterId === this.clusterId || !clusterId || !this.clusterId) return undefined;
    return new TicketdError(
      "WRONG_CLUSTER",
      `it is of cluster ${clusterId}, and this client keeps to cluster ${this.clusterId}. ` +
        (this.#options.clusterId
          ? "Correct the list of servers, or the cluster id"
          : "Correct the list of servers, or restart this program if the change is meant"),
    );
  }

  /**
   * The cluster that a request to this server names, so that a stranger refuses it and changes
   * nothing. Until the cluster is kept, its last server is free to come back as another.
   */
  expectedOf(link: Link): string | undefined {
    return this.#kept || this.#isVouchedFor(link) ? this.clusterId : undefined;
  }

  /** Whether any listed server last answered for the cluster in use. */
  #isVouchedFor(except?: Link): boolean {
    const vouches = (other: Link) => other !== except && other.clusterId === this.clusterId;
    return this.clusterId !== undefined && this.#list.links.some(vouches);
  }

  /** Ends the roll call if nobody is left to disagree, and otherwise asks those who are new. */
  #callRoll(): void {
    if (!this.#rollCall) return;
    const { probes } = this.#rollCall;
    const { preferred, resolving } = this.#list;
    const allEnded = preferred.every((link) => probes.get(link) === "ended");
    if (!resolving && (preferred.length < 2 || allEnded)) {
      this.#endRollCall();
      return;
    }
    for (const link of preferred.filter((one) => !probes.has(one))) {
      probes.set(link, "sent");
      link.probeNow(this.#options.platform.nowMs());
    }
  }

  /** Those that are missing stay out of the rotation until they answer, so no call waits twice. */
  #endWithoutTheRest(): void {
    for (const link of this.#list.preferred) {
      if (this.#rollCall?.probes.get(link) !== "ended") link.fail("silent");
    }
    this.#endRollCall();
  }

  #endRollCall(): void {
    this.#rollCall?.graceTimer?.cancel();
    this.#rollCall = undefined;
    this.#rollCallDue = false;
    this.#review();
    this.#list.notify();
  }

  /** Decides which cluster is in use, and who is a stranger to it. */
  #review(): void {
    if (this.#rollCallDue) return;
    const { links } = this.#list;
    this.mix = undefined;
    if (!this.#kept && !this.#isVouchedFor()) {
      const named = [...new Set(links.flatMap(({ clusterId }) => clusterId ?? []))];
      if (named.length > 1) this.mix = mixOf(named, links);
      else this.clusterId = named[0] ?? this.clusterId;
    }
    // Where no server is of the cluster in use, the calls fail and say so themselves.
    const servesOn = this.#isVouchedFor();
    for (const link of links) {
      const objection = this.objectionTo(link);
      link.stranger = objection !== undefined;
      if (!objection) this.#reported.delete(link);
      else if (servesOn) this.#report(link, objection);
    }
  }

  #report(link: Link, { message }: TicketdError): void {
    if (this.#reported.has(link)) return;
    this.#reported.add(link);
    const text = `the server ${link.label} is left out: ${message}`;
    this.#options.onStranger(new TicketdError("WRONG_CLUSTER", text));
  }
}

/** Such an answer could be of any cluster, so its IDs are never used. */
export const namesNoCluster = () =>
  new TicketdError(
    "WRONG_CLUSTER",
    `its answer names no cluster. Upgrade the server, or let the ${CLUSTER_HEADER} header through`,
  );

function mixOf(clusterIds: readonly string[], links: readonly Link[]): TicketdError {
  const sides = clusterIds.map((id) => {
    const labels = links.filter(({ clusterId }) => clusterId === id).map(({ label }) => label);
    return `cluster ${id} has ${labels.join(", ")}`;
  });
  return new TicketdError(
    "WRONG_CLUSTER",
    `the servers are of different clusters, which give out the same IDs: ${sides.join("; ")}. ` +
      "List the servers of one cluster, or set clusterId (--cluster-id)",
  );
}
