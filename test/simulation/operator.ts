import { addNode } from "../../server/core/commands/add.js";
import { initCluster } from "../../server/core/commands/init.js";
import { recoverNodes } from "../../server/core/commands/recover.js";
import { removeNodes } from "../../server/core/commands/remove.js";
import { resumeNodes } from "../../server/core/commands/resume.js";
import { trustNodes } from "../../server/core/commands/trust.js";
import { Watcher } from "../../server/core/commands/watch.js";
import {
  memberAt,
  memberWithId,
  newestOf,
  offsetFor,
  vacantOffsets,
} from "../../server/core/protocol/membership.js";
import { Fault } from "./judge.js";
import { Process } from "./scheduler.js";

/** While nodes run, an operator who reads the plan does not agree to that. */
const unlessFromBackups = async ({ effects }) =>
  !effects.some((effect) => effect.includes("backups alone"));

/**
 * Runs the real commands, carelessly: they race, stall and die midway. It keeps to two rules, which
 * keep it inside the guarantees. One node, the keeper, outlives whatever is under way. And an offset
 * that one forced command names is named by every later one, until one of them has finished.
 */
export class Operator {
  /** The chance that a command dies, and that it stalls, before one of its statements. */
  mishapRate = 0;
  keeper = undefined;
  running = new Set();
  #condemned = new Set();
  #world;

  constructor(world) {
    this.#world = world;
  }

  /** The newest that a sound database holds, which the operator may know better than any command. */
  get membership() {
    const sound = this.#world.hosts.filter((h) => !h.destroyed && h.node.row && !h.node.isFenced());
    return newestOf([this.keeper, ...sound].map((host) => host.node.row.membership));
  }

  hostOf({ nodeId }) {
    return this.#world.hosts.find((host) => !host.destroyed && host.node.row?.nodeId === nodeId);
  }

  hostAt(offset) {
    const member = memberAt(this.membership, offset);
    return member && this.hostOf(member);
  }

  memberHosts() {
    return this.membership.members.flatMap((member) => this.hostOf(member) ?? []);
  }

  /** An offset that may be given up. */
  pickOffset() {
    const others = this.membership.members.filter((m) => this.hostOf(m) !== this.keeper);
    return this.#world.random.pick(others)?.offset;
  }

  /** The offsets that need recovering. */
  broken() {
    const isBroken = (member) => {
      const node = this.hostOf(member)?.node;
      return !node || node.isFenced() || node.row.phase !== "active";
    };
    const offsets = this.membership.members.filter(isBroken).map(({ offset }) => offset);
    return [...new Set([...this.#condemned, ...offsets])];
  }

  /** A doubled step, and its new offsets, can be lost with the only node that had heard of it. */
  forgetLostOffsets() {
    const { step } = this.membership;
    for (const offset of this.#condemned) if (offset > step) this.#condemned.delete(offset);
  }

  isAgreed() {
    const { membership } = this;
    return this.memberHosts().every((host) => host.node.row.membership === membership);
  }

  async idle() {
    while (this.running.size > 0) await Promise.all(this.running);
  }

  /** Runs a command until it succeeds. After two mishaps, it mends the network and takes care. */
  async insist(command) {
    const { mishapRate } = this;
    for (let failures = 1; !(await command()); failures++) {
      if (failures < 2) continue;
      this.mishapRate = 0;
      this.#world.network.lossRate = 0;
      await this.#world.scheduler.sleep(1000);
    }
    this.mishapRate = mishapRate;
  }

  passKeeperOn() {
    if (this.isAgreed() && this.running.size === 0 && this.broken().length === 0) {
      const sound = this.memberHosts().filter(
        ({ node }) => !this.#world.judge.wasRewound(node.row),
      );
      this.keeper = this.#world.random.pick(sound) ?? this.keeper;
    }
  }

  init(hosts, step) {
    return this.#run("init", (reach, context) => initCluster(hosts.map(reach), step, context));
  }

  add(given, listed = this.#listed()) {
    const isUnfinished = (host) => !host.destroyed && host.node.row?.phase === "joining";
    const host = given ?? this.#world.hosts.find(isUnfinished) ?? this.#world.addHost();
    return this.#run(`add ${host.address}`, (reach, context) =>
      addNode(reach(host), this.#inside(listed).map(reach), context),
    );
  }

  remove(offset, listed = this.#listed()) {
    return this.#run(`remove ${offset}`, (reach, context) =>
      removeNodes({ offsets: [offset], force: false }, this.#inside(listed).map(reach), context),
    );
  }

  finishRemoval() {
    const offsets = vacantOffsets(this.membership);
    return this.#run("remove again", (reach, context) =>
      removeNodes({ offsets, force: true }, this.#listed().map(reach), context),
    );
  }

  trust(offset, trusted) {
    return this.#run(`trust ${offset} ${trusted}`, (reach, context) =>
      trustNodes({ offsets: [offset], trusted }, this.#listed().map(reach), context),
    );
  }

  resume(hosts) {
    const offsets = hosts.flatMap(({ node }) => offsetFor(this.membership, node.row.nodeId) ?? []);
    for (const host of hosts) host.resuming = true;
    this.#world.excuses.believed(hosts);
    return this.#run(`resume ${offsets}`, (reach, context) =>
      resumeNodes(offsets, this.#listed().map(reach), context),
    ).finally(() => hosts.forEach((host) => (host.resuming = false)));
  }

  /** One look of a watcher that has just started. */
  watch() {
    const { trace } = this.#world;
    const write = (_, message) => trace(`watcher: ${message}`);
    return this.#run("watch", (reach, { runtime }) => {
      const databases = this.#listed().map(reach);
      return new Watcher({
        runtime,
        log: { info: write, warn: write },
        databases: () => databases,
        flags: () => "",
      }).look();
    });
  }

  forceOut(offsets) {
    return this.#force(
      "remove --force",
      offsets,
      (all) => (reach, context) =>
        removeNodes({ offsets: all, force: true }, this.#listed().map(reach), context),
    );
  }

  /** By default onto the database that held each offset, or onto an empty one. */
  recover(offsets, { targetAt, listed = () => this.#listed() } = {}) {
    const { random } = this.#world;
    targetAt ??= (offset) => (random.chance(0.5) && this.hostAt(offset)) || this.#world.addHost();
    return this.#force("recover", offsets, (all) => {
      const hosts = all.map(targetAt);
      return (reach, context) => {
        const targets = new Map(all.map((offset, at) => [offset, reach(hosts[at])]));
        const others = this.#inside([...listed(), ...hosts]).filter(
          (host) => !hosts.includes(host),
        );
        return recoverNodes({ targets, past: new Map(), keepClusterId: true }, others.map(reach), {
          ...context,
          approve: unlessFromBackups,
        });
      };
    });
  }

  /** Takes a database that has left for the only survivor. The command must not go ahead. */
  async goByFormerNode() {
    const former = this.#world
      .living()
      .filter((host) => host.node.row && !this.#isMember(host) && !this.#isDeceived(host));
    const host = this.#world.random.pick(former.filter(({ node }) => node.row.phase !== "joining"));
    if (!host) return;
    const { membership, nodeId } = host.node.row;
    const offsets = membership.members
      .filter((m) => m.nodeId !== nodeId)
      .map(({ offset }) => offset);
    await this.#run(`recover ${offsets} beside ${host.address}`, (reach, context) => {
      const empty = offsets.map(() => this.#world.addHost());
      const approve = async (proposal) => {
        // It may have been rewound, or have joined again, since it was chosen.
        const excused = this.#isMember(host) || this.#isDeceived(host);
        if (!excused && (await unlessFromBackups(proposal)))
          throw new Fault(`${host.address} has left, and was taken for a survivor`);
        return false;
      };
      const targets = new Map(offsets.map((offset, at) => [offset, reach(empty[at])]));
      return recoverNodes({ targets, past: new Map() }, [reach(host)], {
        ...context,
        approve,
      }).finally(() => empty.forEach((unused) => this.#world.destroy(unused)));
    });
  }

  /** Onto empty databases, going by these, which are all fenced. */
  async recoverEveryOffset(fenced) {
    const offsets = this.membership.members.map(({ offset }) => offset);
    const hosts = offsets.map(() => this.#world.addHost());
    const recover = (reach, context) => {
      const targets = new Map(offsets.map((offset, at) => [offset, reach(hosts[at])]));
      return recoverNodes({ targets, past: new Map() }, fenced.map(reach), context);
    };
    await this.insist(() => this.#run(`recover ${offsets} from fenced nodes`, recover));
    this.keeper = hosts[0];
  }

  /** With every node gone: restores the backups, and recovers them with no survivor. */
  async recoverFromBackups(backups, past) {
    // Only some of the backups may be at hand; the other offsets get empty databases.
    const { random } = this.#world;
    const hosts = backups.map((backup, at) =>
      this.#world.addHost(at === 0 || random.chance(0.5) ? backup : undefined),
    );
    const offsets = backups.map(({ row }) => memberWithId(row.membership, row.nodeId).offset);
    this.#condemned.clear();
    this.keeper = hosts[0];
    const recover = (reach, context) => {
      const targets = new Map(offsets.map((offset, at) => [offset, reach(hosts[at])]));
      return recoverNodes({ targets, past, keepClusterId: true }, [], context);
    };
    await this.insist(() => this.#run(`recover ${offsets} from backups`, recover));
  }

  async #force(name, offsets, plan) {
    for (const offset of offsets) this.#condemned.add(offset);
    const all = [...this.#condemned];
    // Where nodes may not come back from the dead, the runbook's advice to stop them is taken.
    if (!this.#world.weather.zombies) {
      await Promise.all(this.running);
      for (const member of this.membership.members) {
        const host = all.includes(member.offset) && this.hostOf(member);
        if (host && !host.node.isFenced()) this.#world.destroy(host);
      }
    }
    const racing = this.running.size > 0;
    this.#world.excuses.believed(this.memberHosts().filter((host) => !host.node.isFenced()));
    const { version } = this.keeper.node.row.membership;
    const done = await this.#run(`${name} ${all}`, plan(all));
    const declined = name === "recover" && this.keeper.node.row.membership.version === version;
    if (!done || declined || racing || this.running.size > 0) return done;
    for (const offset of all) this.#condemned.delete(offset);
    return done;
  }

  #isMember(host) {
    return Boolean(memberWithId(this.membership, host.node.row?.nodeId));
  }

  /** It was forced out and never heard of it, so it says "active". */
  #isDeceived(host) {
    const { row } = host.node;
    return (
      !this.#isMember(host) && row?.phase === "active" && memberWithId(row.membership, row.nodeId)
    );
  }

  /** The one list that is not covered has such a node, and no member to say better. */
  #inside(listed) {
    const misleads = listed.some((host) => this.#isDeceived(host)) && !listed.includes(this.keeper);
    return misleads ? [...listed, this.keeper] : listed;
  }

  /** The members' URLs, and at times those of databases that have been members. */
  #listed() {
    const { hosts, random } = this.#world;
    const members = this.memberHosts();
    const isListed = (host) => members.includes(host) || (!host.destroyed && random.chance(0.3));
    return hosts.filter(isListed);
  }

  /** Resolves to whether the command succeeded. */
  #run(name, command) {
    const { scheduler, random, network, trace, fail } = this.#world;
    const process = new Process(scheduler, random);
    const sessions = [];
    trace(`operator: ${name}`);
    const outcome = new Promise((resolve) => {
      const end = (done, how) => {
        trace(`operator: ${name}: ${how}`);
        this.running.delete(outcome);
        resolve(done);
      };
      const beforeStatement = () => {
        if (random.chance(this.mishapRate)) process.pause(random.between(100, 3000));
        if (!process.alive || !random.chance(this.mishapRate)) return;
        process.alive = false;
        for (const session of sessions) session.close();
        // By then its last statement has arrived, or never will.
        scheduler.after(301, () => end(false, "killed"));
      };
      const reach = (host) => network.database(process, host, { sessions, beforeStatement });
      command(reach, { runtime: process, say: () => {} }).then(
        () => end(true, "done"),
        (error) => (error.constructor === Error ? end(false, error.message) : fail(error)),
      );
    });
    this.running.add(outcome);
    return outcome;
  }
}
