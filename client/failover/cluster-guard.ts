import { TicketdError } from "../common/errors.js";
import { CLUSTER_HEADER } from "../common/reasons.js";
import type { ProbeOutcome } from "./channel.js";
import type { Link } from "./link.js";
import { RollCall, type RollCallOptions } from "./roll-call.js";

export interface ClusterGuardOptions extends Omit<RollCallOptions, "onEnd"> {
  /** The only cluster that will do. Absent, the servers decide. */
  readonly clusterId: string | undefined;
  /** Lets the servers decide even after an ID has been given out. */
  readonly followCluster?: boolean;
  readonly onStranger: (error: TicketdError) => void;
  readonly onRollCallEnd: () => void;
}

/**
 * Keeps a client to one cluster, since two clusters give out the same IDs. A stranger is a server
 * that answers for another one.
 */
export class ClusterGuard {
  /** The cluster in use. */
  clusterId: string | undefined;
  /** Set while the servers disagree and none of them is of the cluster in use. Calls fail with it. */
  mix: TicketdError | undefined;
  readonly #options: ClusterGuardOptions;
  readonly #reported = new WeakSet<Link>();
  /** Whether the cluster in use can no longer change. */
  #kept: boolean;
  #rollCallDue = false;
  #rollCall: RollCall | undefined;

  constructor(options: ClusterGuardOptions) {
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
      this.#rollCall = new RollCall({ ...this.#options, onEnd: () => this.#endRollCall() });
      this.#rollCall.advance();
    }
    return this.#rollCallDue;
  }

  /** Servers that nobody can be compared with are all asked first, as at the start. */
  listChanged(hasNewcomers: boolean): void {
    if (hasNewcomers && !this.#kept && !this.#isVouchedFor()) this.#rollCallDue = true;
    this.#rollCall?.advance();
    this.#review();
  }

  probed(link: Link, { clusterId, unreachable }: ProbeOutcome): void {
    this.heard(link, clusterId);
    this.#rollCall?.probed(link, unreachable === undefined);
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
    return this.clusterId !== undefined && this.#options.list.links.some(vouches);
  }

  #endRollCall(): void {
    this.#rollCall = undefined;
    this.#rollCallDue = false;
    this.#review();
    this.#options.onRollCallEnd();
  }

  /** Decides which cluster is in use, and who is a stranger to it. */
  #review(): void {
    if (this.#rollCallDue) return;
    const { links } = this.#options.list;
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
