// Staging: copies of the nodes, with servers, watchers and commands that slip and meet production.
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { Fault, Judge } from "./judge.js";
import { Host } from "./network.js";
import { commandsOf } from "./scenario.js";
import { SimServer } from "./sim-server.js";

/** Once it is idle, an original that ran beside its copy for less cannot be told from a forerunner. */
const OVERLAP_MS = 10_000;
/** Servers that reach a node give it news of its peers more often than this. */
const IDLE_MS = 2500;
/** Staging gets this far ahead of production, and so shows wherever its marks arrive. */
const LEAD = 1_500_000n;

export function copyFaults(world) {
  let staging;
  const slip = (how) => async () => {
    staging ??= await Staging.start(world);
    await world.operator.idle();
    world.network.heal();
    await world.scheduler.sleep(world.random.between(2000, 4000));
    const swapped = staging.canBeTold() ? await staging[how]() : "not covered";
    staging.checkProduction();
    return swapped;
  };
  return [
    [3, "point staging's server at production", slip("pointServer")],
    [2, "start a staging server on production", slip("startServer")],
    [2, "watch across copies", slip("watch")],
    [2, "command across copies", slip("command")],
    [2, "point production at staging", slip("pointProduction")],
  ];
}

class Staging {
  hosts = [];
  #world;
  #own;
  /** The memberships that staging has made. */
  #memberships = new Set();

  /** From snapshots of all members or of some, or recovered from one of them. */
  static async start(world) {
    const { random, scheduler, operator } = world;
    const staging = new Staging(world);
    await operator.idle();
    const members = operator.memberHosts();
    const kind = random.pick([
      "snapshots",
      "snapshots",
      "some",
      "recovered",
      "recovered as itself",
    ]);
    const copied = kind === "some" && members.length > 2 ? members.slice(0, 2) : members;
    staging.hosts = copied.map((original) => staging.#copyOf(original));
    const inherited = staging.hosts.map(({ node }) => node.row.membership);
    if (kind.startsWith("recovered")) {
      const targets = staging.hosts.map((host) => [host.offset, host]);
      await staging
        .#commands(staging.hosts)
        .recover(targets, [], [], kind !== "recovered")
        .catch(() => {});
    }
    staging.server = staging.#newServer(staging.hosts);
    await scheduler.sleep(random.pick([7000, 18_000]));
    await staging.#diverge();
    for (const { node } of staging.hosts) {
      if (!inherited.includes(node.row.membership)) staging.#memberships.add(node.row.membership);
    }
    world.trace(`staging: ${kind}`);
    return staging;
  }

  constructor(world) {
    const { scheduler, random, network, fail } = world;
    this.#world = world;
    const trace = (line) => world.trace(`staging ${line}`);
    this.#own = { scheduler, random, network, fail, trace, judge: new Judge() };
  }

  /**
   * Nothing tells a production node that has restarted since from a successor of its copy, unless it
   * has seen a peer run beside that peer's copy.
   */
  canBeTold() {
    const confirmed = ({ node }) => node.life.confirmedInstance === node.instance;
    const running = this.hosts.filter(confirmed);
    const copyOf = (nodeId) => running.find(({ node }) => node.row.nodeId === nodeId);
    const members = this.#world.operator.memberHosts();
    return members.every((host) => {
      const { row, life } = host.node;
      if (running.length < this.hosts.length) return false;
      if (running.every(({ node }) => node.row.membership.lineage)) return true;
      const isOlder = confirmed(host) && life.sinceMs < copyOf(row.nodeId)?.node.life.sinceMs;
      return (
        host.up &&
        (isOlder ||
          life.sightings.some(({ nodeId, instance, sinceMs, seenMs, heardMs }) => {
            // News of that peer's restart is about to replace it.
            if (!members.some(({ node }) => node.instance === instance)) return false;
            const copyMs = copyOf(nodeId)?.node.life.sinceMs;
            const isIdle = host.process.wallMs() - heardMs > IDLE_MS;
            return sinceMs < copyMs && seenMs > copyMs + (isIdle ? OVERLAP_MS : 0);
          }))
      );
    });
  }

  checkProduction() {
    const { start } = this.#world.callers.orders;
    for (const { address, node } of this.#world.hosts) {
      const orders = node.sequences.get("orders");
      const tainted =
        node.sequences.has("staged") ||
        this.#memberships.has(node.row?.membership) ||
        [orders?.floor, ...(orders?.marks ?? []).map(({ mark }) => mark)].some(
          (at) => at >= start + LEAD,
        );
      if (tainted) throw new Fault(`${address} has taken something from staging`);
    }
  }

  async pointServer() {
    const { random, operator } = this.#world;
    this.server.setHosts(random.chance(0.5) ? operator.memberHosts() : this.#mixed());
    await this.#use(this.server);
    this.server.setHosts(this.hosts);
  }

  async startServer() {
    const server = this.#newServer(this.#mixed());
    await this.#use(server);
    server.process.alive = false;
  }

  watch() {
    const mixed = this.#mixed();
    return this.#unchanged(() => this.#commands(mixed).watch(mixed));
  }

  command() {
    const { random } = this.#world;
    const mixed = this.#mixed();
    const commands = this.#commands(mixed);
    const { offset } = random.pick(this.hosts);
    const command = random.pick([
      () => commands.add(this.#emptyHost()),
      () => commands.remove(offset),
      () => commands.resume([offset], mixed),
      () => commands.recover([[offset, this.#emptyHost()]], [], mixed),
    ]);
    // By design, a person's forced command dismisses the nodes of an earlier lineage that it is shown.
    if (this.hosts[0].node.row.membership.lineage) return this.watch();
    return this.#unchanged(() => command().catch(() => {}));
  }

  /** A server of production, new or running, has one URL of staging for a while. */
  async pointProduction() {
    const { random, operator, servers, scheduler, network } = this.#world;
    const index = random.between(0, servers.length - 1);
    const copy = random.pick(this.hosts);
    const others = operator.memberHosts().filter(({ node }) => node.row.nodeId !== copy.originalId);
    if (
      servers[index].process.paused ||
      others.length === 0 ||
      others.some((host) => !host.up || host.process.paused)
    )
      return;
    const hosts = [copy, ...others];
    if (random.chance(0.5)) this.#world.restartServer(index, 0, hosts);
    else servers[index].setHosts(hosts);
    await scheduler.sleep(3000);
    const { process } = servers[index];
    if (network.grantsTo(process).some(({ host }) => host === copy))
      throw new Fault(`${servers[index].name} took IDs from staging`);
    servers[index].setHosts(operator.memberHosts());
  }

  /** Staging's list, with one node of production in the place of its copy, or beside the rest. */
  #mixed() {
    const original = this.#world.random.pick(this.#world.operator.memberHosts());
    const rest = this.hosts.filter(({ originalId }) => originalId !== original.node.row.nodeId);
    return [...(rest.length > 0 ? rest : this.hosts), original];
  }

  async #unchanged(command) {
    const rows = () => this.#world.hosts.map(({ node }) => node.row?.nodeId + node.row?.phase);
    const before = rows().join();
    await command();
    if (rows().join() !== before)
      throw new Fault("a command on staging changed a node of production");
  }

  async #use(server) {
    for (let turn = 0; turn < 6; turn++, await this.#own.scheduler.sleep(500)) {
      for (const name of ["orders", "staged"])
        void server.attempt((issuer) => issuer.draw(name, 5000, {}));
    }
  }

  /** With only some of the nodes it cannot advance, and goes on under its ceiling. */
  async #diverge() {
    const { start } = this.#world.callers.orders;
    const staged = defineAutoIncrement("staged", {});
    await this.server.attempt(({ catalog }) => catalog.create(staged, { past: 0n }));
    await this.server.attempt(({ catalog }) =>
      catalog.advance("orders", start + LEAD, { confirmJump: true }),
    );
    await this.#use(this.server);
    if (this.#own.random.chance(0.3)) {
      const added = this.#emptyHost();
      await this.#commands(this.hosts)
        .add(added)
        .catch(() => {});
      if (added.node.row?.phase !== "active") return;
      this.hosts.push(Object.assign(added, { offset: this.hosts[0].offset }));
      this.server.setHosts(this.hosts);
      await this.#own.scheduler.sleep(3000);
    }
  }

  #copyOf(original) {
    const copy = new Host(`${original.address}-copy`, original.node.constructor, this.#own);
    const { row, identity, timeline } = original.node;
    copy.node.restore(original.node.backup());
    Object.assign(copy.node, { identity, timeline });
    const { offset } = this.#world.operator.membership.members.find(
      ({ nodeId }) => nodeId === row.nodeId,
    );
    return Object.assign(copy, { originalId: row.nodeId, offset });
  }

  #emptyHost() {
    return new Host(
      `staging-${this.#own.random.between(1, 1e9)}`,
      this.hosts[0].node.constructor,
      this.#own,
    );
  }

  #newServer(hosts) {
    return new SimServer(this.#own, "server", hosts, { reserveAheadMs: 8000 });
  }

  #commands(hosts) {
    return commandsOf({ ...this.#own, hosts });
  }
}
