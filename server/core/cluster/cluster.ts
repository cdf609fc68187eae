import { type Endpoint, Link } from "./node-monitor.js";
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
export interface Source {
  readonly link: Link;
  readonly member: Member;
  readonly membership: Membership;
}

/** A server's view of its nodes: which are usable, under what membership, and what time it is. */
export class Cluster {
  readonly time: ServerTime;
  /** The newest seen; undefined until a node has answered. The first one fixes the cluster id. */
  membership: Membership | undefined;
  #links: readonly Link[] = [];
  #warnings = new Set<string>();
  readonly #runtime: Runtime;
  readonly #log: Log;
  readonly #onInService: (link: Link) => void;

  /** `onInService` is called after each heartbeat of a node that is in service. */
  constructor(runtime: Runtime, log: Log, onInService: (link: Link) => void) {
    this.time = new ServerTime(runtime);
    this.#runtime = runtime;
    this.#log = log;
    this.#onInService = onInService;
  }

  get links(): readonly Link[] {
    return this.#links;
  }

  /** Replaces the list of databases, keeping what it knows of those that stay, and probes them. */
  async setEndpoints(endpoints: readonly Endpoint[]): Promise<void> {
    const before = this.#links;
    this.#links = endpoints.map(
      (endpoint) =>
        before.find((link) => link.endpoint === endpoint) ??
        new Link(endpoint, this.#runtime, (link) => this.#afterProbe(link)),
    );
    for (const link of before) if (!this.#links.includes(link)) link.close();
    await this.refresh();
  }

  /** Brings the view up to date. Silent nodes are being probed already, and are not waited for. */
  async refresh(): Promise<void> {
    await Promise.all(this.#links.filter((link) => !link.silent).map((link) => link.probe()));
    await Promise.all(this.#links.map((link) => this.#catchUp(link)));
  }

  close(): void {
    for (const link of this.#links) link.close();
    this.#links = [];
  }

  standing(link: Link): Standing | "down" {
    const state = link.liveState;
    if (!state) return "down";
    const standing = standingOf(state, this.membership);
    const hasCopy = this.#links.some(
      ({ liveState: other }) =>
        other?.enrollment?.nodeId === state.enrollment?.nodeId &&
        other?.enrollment?.fenced === false &&
        other.instance !== state.instance,
    );
    return isInService(standing) && hasCopy ? "copied" : standing;
  }

  memberOf(link: Link): Member | undefined {
    return this.membership && memberWithId(this.membership, link.state?.enrollment?.nodeId);
  }

  /** The members that are in service, in offset order. */
  inService(): Source[] {
    const { membership } = this;
    if (!membership) return [];
    return membership.members.flatMap((member) => {
      const link = this.#links.find(
        (link) =>
          link.state?.enrollment?.nodeId === member.nodeId && isInService(this.standing(link)),
      );
      return link ? [{ link, member, membership }] : [];
    });
  }

  /** The members that can be reserved from, in offset order. */
  sources(): Source[] {
    return this.inService().filter(({ link }) => link.state?.enrollment?.phase === "active");
  }

  /** Why a database cannot be reserved from, and the cure. */
  problemOf(link: Link): string | undefined {
    const standing = this.standing(link);
    if (standing === "active") return undefined;
    if (standing === "down") return `does not answer (${link.failure ?? ""})`;
    return explain(standing, this.memberOf(link)?.offset);
  }

  /** Offsets that none of the URLs has been seen to hold, once every URL has answered. */
  offsetsWithoutUrl(): number[] {
    if (!this.membership || this.#links.some((link) => !link.state)) return [];
    return this.membership.members
      .filter((member) => !this.#links.some((link) => this.memberOf(link) === member))
      .map((member) => member.offset);
  }

  /** What stands between this server and each of its nodes, a sentence each. */
  nodeProblems(): string[] {
    return [
      ...this.#links.flatMap((link) => {
        const problem = this.problemOf(link);
        return problem ? [`node ${link.endpoint.address} ${problem}`] : [];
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
      .filter(({ link }) => !isInLine(link.skewMs))
      .map(
        ({ link }) =>
          `this server's wall clock is out of line, ${describeSkew(link.skewMs)} node ` +
          `${link.endpoint.address}; ${effect}. Correct the clock that is wrong`,
      );
  }

  async #afterProbe(link: Link): Promise<void> {
    const state = link.liveState;
    if (state) this.#learnMembership();
    if (state && isInService(this.standing(link))) link.skewMs = this.time.compare(state.clockMs);
    await this.#catchUp(link);
    if (isInService(this.standing(link))) {
      void link.owed.deliver(async (sequences) => {
        const { membership } = this;
        if (!membership) return false;
        return !("refused" in (await link.call((node) => node.merge({ membership, sequences }))));
      });
      this.#onInService(link);
    }
    this.#logChanges();
  }

  #learnMembership(): void {
    const known = this.membership;
    const held = this.#links.flatMap(({ liveState }) => {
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
  async #catchUp(link: Link): Promise<void> {
    const { membership } = this;
    const held = link.liveState && trustedMembership(link.liveState);
    if (!membership || held?.clusterId !== membership.clusterId) return;
    if (held.version < membership.version) await link.call((node) => node.adopt({ membership }));
  }

  #logChanges(): void {
    if (this.#links.some((link) => link.untried)) return;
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
