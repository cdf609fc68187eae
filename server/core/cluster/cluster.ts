import { CONFIRM_AFTER_MS, isConfirmed } from "../protocol/instance.js";
import { lineageOf, type Member, type Membership, offsetFor } from "../protocol/membership.js";
import type { Receipts } from "../protocol/node.js";
import { PAGE_SIZE } from "../protocol/pages.js";
import { isInService, type Standing } from "../protocol/standing.js";
import { type Log, type Runtime, sleep } from "../runtime.js";
import { membershipToFollow } from "../standing/memberships.js";
import { receiptsWorthKeeping } from "../standing/rewinds.js";
import { Standings, statesOf } from "../standing/standing.js";
import type { Endpoint } from "./endpoint.js";
import { NodeMonitor } from "./node-monitor.js";
import { ClusterProblems } from "./problems.js";
import { ServerTime } from "./server-time.js";
import { Stops } from "./stops.js";
import { catchUp, isPulseDue, pulse, sightingAt } from "./upkeep.js";

/** A member that is in service, and the way to it. */
export interface ActiveNode {
  readonly monitor: NodeMonitor;
  readonly member: Member;
  readonly membership: Membership;
  /** The node's instance and the server's count of stops, when this was said. */
  readonly instance: string;
  readonly stops: number;
}

export interface ClusterEvents {
  /** Called after each heartbeat of a node that is in service. */
  onInService(monitor: NodeMonitor): void;
  /** Called when the server finds that it was stopped. */
  onStop(): void;
}

/** A server's view of its nodes: which are usable, under what membership, and what time it is. */
export class Cluster {
  readonly time: ServerTime;
  readonly problems: ClusterProblems;
  readonly stops: Stops;
  readonly standings: Standings = new Standings(this);
  /** The newest seen; undefined until a node has answered. The first one fixes the cluster id. */
  membership: Membership | undefined;
  #monitors: readonly NodeMonitor[] = [];
  #membershipChangedAtMs = -Infinity;
  #namesAllowedIn = 0;
  /** The last mark that each node acknowledged to this server. They go by node id, not by URL. */
  #receipts: Receipts = {};
  readonly #pulses = new WeakMap<NodeMonitor, Promise<void>>();
  readonly #runtime: Runtime;
  readonly #log: Log;
  readonly #events: ClusterEvents;

  constructor(runtime: Runtime, log: Log, events: ClusterEvents) {
    this.time = new ServerTime(runtime);
    this.problems = new ClusterProblems(this, log);
    this.#runtime = runtime;
    this.#log = log;
    this.#events = events;
    this.stops = new Stops(runtime, () => {
      runtime.renewRandomness();
      // It was not watching, so it cannot tell that a node went away when it seems to have.
      for (const { instances } of this.#monitors) instances.vouched = false;
      events.onStop();
      log.warn({}, "the server was stopped, or its clock was set, so it has dropped its reserves");
    });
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
          receipts: () => this.#receipts,
          isApart: (monitor) => this.standings.isApart(monitor),
          onReceipt: (receipt) =>
            (this.#receipts = { ...this.#receipts, [receipt.nodeId]: receipt }),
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
    await Promise.all(this.#monitors.map((monitor) => catchUp(monitor, this.membership)));
    // A node that has restarted may be waiting only for a peer's first write.
    if (this.activeNodes().length === this.inService().length) return;
    const untested = this.#monitors.filter(
      ({ hasWritten, writes }) => !hasWritten && writes.rank < 2,
    );
    await Promise.all(untested.flatMap((monitor) => this.#pulses.get(monitor) ?? []));
  }

  /** A lone node that has restarted confirms itself, so a server that is starting waits for that. */
  async waitForLoneNode(): Promise<void> {
    const endMs = this.#runtime.monotonicMs() + 2 * CONFIRM_AFTER_MS;
    const isWaiting = ({ monitor: { state, writes }, membership }: ActiveNode) =>
      membership.members.length === 1 &&
      state &&
      !isConfirmed(state) &&
      writes.failure === undefined;
    while (this.inService().some(isWaiting) && this.#runtime.monotonicMs() < endMs)
      await sleep(this.#runtime, 100);
  }

  close(): void {
    for (const monitor of this.#monitors) monitor.close();
    this.#monitors = [];
    this.stops.close();
  }

  standing(monitor: NodeMonitor): Standing | "down" {
    return this.standings.of(monitor);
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
    return this.#membersWhere((monitor) => isInService(this.standing(monitor)));
  }

  /** The members whose marks can be read, fenced ones too. */
  answering(): ActiveNode[] {
    return this.#membersWhere((monitor) => this.standings.isReadable(monitor));
  }

  /** Whether every member is in service. */
  isWhole(): boolean {
    return this.inService().length === this.membership?.members.length;
  }

  /** The members that may reserve and vote, in offset order. */
  activeNodes(): ActiveNode[] {
    return this.#membersWhere((monitor) => this.standings.mayGrant(monitor));
  }

  /** Notes a write that a node did not take, for the next levelling pass. */
  noteMissed({ backlog }: NodeMonitor, name: string): void {
    if (backlog.names.size < PAGE_SIZE) backlog.names.add(name);
    else backlog.all = true;
  }

  /** Whether a recovery with no survivor may have lost sequences, whose names must not start anew. */
  get namesHeld(): boolean {
    return this.membership !== undefined && this.#namesAllowedIn < lineageOf(this.membership);
  }

  /** Says whether every member has recorded it. Pulses carry it to those that join later. */
  async allowNames(): Promise<boolean> {
    const { membership } = this;
    if (!membership || !this.isWhole()) return false;
    const request = { membership, sightings: [], namesAllowedIn: lineageOf(membership) };
    const answers = await Promise.all(
      this.inService().map(({ monitor }) => monitor.write((node) => node.pulse(request))),
    );
    await this.refresh();
    return answers.every((answer) => !("refused" in answer));
  }

  #membersWhere(holds: (monitor: NodeMonitor) => boolean): ActiveNode[] {
    const { membership } = this;
    if (!membership) return [];
    const stops = this.stops.count();
    const monitors = this.#monitors.filter(holds);
    return membership.members.flatMap((member) => {
      const monitor = monitors.find(({ state }) => state?.enrollment?.nodeId === member.nodeId);
      return monitor?.state
        ? [{ monitor, member, membership, instance: monitor.state.instance, stops }]
        : [];
    });
  }

  async #afterProbe(monitor: NodeMonitor): Promise<void> {
    // The first to answer may be a copy, which only the others can show.
    const isFirst = !this.membership;
    if (isFirst && this.#monitors.some(({ untried }) => untried)) return;
    this.#learnMembership();
    await Promise.all((isFirst ? this.#monitors : [monitor]).map((one) => this.#attendTo(one)));
    this.problems.logChanges();
  }

  async #attendTo(monitor: NodeMonitor): Promise<void> {
    const state = monitor.liveState;
    if (state && isInService(this.standing(monitor))) {
      monitor.skewMs = this.time.compare(state.clockMs);
      this.#namesAllowedIn = Math.max(this.#namesAllowedIn, state.life?.namesAllowedIn ?? 0);
      for (const sighting of [sightingAt(monitor) ?? [], state.life?.sightings ?? []].flat())
        this.standings.sightings.keep(sighting);
    }
    await catchUp(monitor, this.membership);
    if (!isInService(this.standing(monitor))) return;
    this.#pulseIfDue(monitor);
    this.#events.onInService(monitor);
  }

  #pulseIfDue(monitor: NodeMonitor): void {
    const { membership } = this;
    if (!membership) return;
    const peers = this.inService().filter((peer) => peer.monitor !== monitor);
    const sightings = peers.flatMap((peer) => sightingAt(peer.monitor) ?? []);
    const request = { membership, sightings, namesAllowedIn: this.#namesAllowedIn };
    if (isPulseDue(monitor, request, this.#runtime.monotonicMs()))
      this.#pulses.set(monitor, pulse(monitor, request));
  }

  #learnMembership(): void {
    const believed = this.#monitors.filter((monitor) => !this.standings.isApart(monitor));
    const newest = membershipToFollow(statesOf(believed), this.membership);
    if (!newest || newest === this.membership) return;
    if (this.membership) this.#membershipChangedAtMs = this.#runtime.monotonicMs();
    this.membership = newest;
    this.#receipts = receiptsWorthKeeping(this.#receipts, newest);
    const { clusterId, version, step, members } = newest;
    const offsets = members.map((member) => member.offset);
    this.#log.info({ clusterId, version, step, offsets }, "following membership");
  }
}
