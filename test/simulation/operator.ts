import { addNode } from "../../server/core/commands/add.js";
import { initCluster } from "../../server/core/commands/init.js";
import { recoverNodes } from "../../server/core/commands/recover.js";
import { removeNodes } from "../../server/core/commands/remove.js";
import { memberWithId, newestOf } from "../../server/core/protocol/membership.js";
import { Process } from "./scheduler.js";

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

  passKeeperOn() {
    const hosts = this.memberHosts();
    const agreed = hosts.every((host) => host.node.row.membership === this.membership);
    if (agreed && this.running.size === 0 && this.broken().length === 0) {
      this.keeper = this.#world.random.pick(hosts);
    }
  }

  init(hosts, step) {
    return this.#run("init", (reach, context) => initCluster(hosts.map(reach), step, context));
  }

  add() {
    const isUnfinished = (host) => !host.destroyed && host.node.row?.phase === "joining";
    const host = this.#world.hosts.find(isUnfinished) ?? this.#world.addHost();
    return this.#run(`add ${host.address}`, (reach, context) =>
      addNode(reach(host), this.#listed().map(reach), context),
    );
  }

  remove(offset) {
    return this.#run(`remove ${offset}`, (reach, context) =>
      removeNodes({ offsets: [offset], force: false }, this.#listed().map(reach), context),
    );
  }

  forceOut(offsets) {
    return this.#force(
      "remove --force",
      offsets,
      (all) => (reach, context) =>
        removeNodes({ offsets: all, force: true }, this.#listed().map(reach), context),
    );
  }

  /** Onto the database that held each offset, or onto an empty one. */
  recover(offsets) {
    const { random } = this.#world;
    const targetAt = (offset) => {
      const member = this.membership.members.find((member) => member.offset === offset);
      return (random.chance(0.5) && member && this.hostOf(member)) || this.#world.addHost();
    };
    return this.#force("recover", offsets, (all) => {
      const hosts = all.map(targetAt);
      return (reach, context) => {
        const targets = new Map(all.map((offset, at) => [offset, reach(hosts[at])]));
        return recoverNodes({ targets, past: new Map() }, this.#listed().map(reach), context);
      };
    });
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
      return recoverNodes({ targets, past }, [], context);
    };
    while (!(await this.#run(`recover ${offsets} from backups`, recover)));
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
    const done = await this.#run(`${name} ${all}`, plan(all));
    if (!done || racing || this.running.size > 0) return done;
    for (const offset of all) this.#condemned.delete(offset);
    return done;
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
