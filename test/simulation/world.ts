import { MAX_ID } from "../../client/common/limits.js";
import { larger } from "../../server/core/protocol/records.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { defineSnowflake } from "../../server/core/strategies/snowflake/definition.js";
import { seeded } from "../support/random.js";
import { faultsOf, highestOn, TICK_MS, WEATHERS } from "./faults.js";
import { Judge } from "./judge.js";
import { MemoryNode } from "./memory-node.js";
import { Host, Network } from "./network.js";
import { Operator } from "./operator.js";
import { Scheduler } from "./scheduler.js";
import { SimServer } from "./sim-server.js";

const FAULTS_FOR_MS = 40_000;
/** Long enough for windows to pass, closed numbers to open and servers' times to come back. */
const RESUME_WITHIN_MS = 240_000;
/** Small, so that ceilings are reached and raised all the time. */
const RANGE = 2n ** 21n;

/** One run: a cluster, its load and its faults, all from one seed. Rejects if a guarantee breaks. */
export function simulate(seed, { Node = MemoryNode, trace } = {}) {
  const world = new World(seed, Node, trace);
  return world.scheduler.run(Promise.race([world.story(), world.failure]));
}

class World {
  scheduler = new Scheduler();
  judge = new Judge();
  hosts = [];
  servers = [];
  failure = new Promise((_, reject) => (this.fail = reject));
  #Node;
  #names = ["orders"];
  #highest = 0n;

  constructor(seed, Node, trace) {
    this.#Node = Node;
    this.random = seeded(seed);
    this.weather = WEATHERS[seed % WEATHERS.length];
    this.network = new Network(this);
    this.operator = new Operator(this);
    this.trace = (line) => trace?.(`${String(this.scheduler.nowMs).padStart(7)} ${line}`);
    const start = this.random.pick([1n, 2n ** 53n - 1000n, MAX_ID - RANGE]);
    this.orders = defineAutoIncrement("orders", { start, max: start + RANGE });
  }

  async story() {
    await this.#setUp();
    const stopLoad = this.#startLoad();
    const faults = await this.#injectFaults();
    stopLoad();
    await this.#heal();
    await this.#expectService();
    return { ids: this.judge.count, faults, endMs: this.scheduler.nowMs };
  }

  addHost(backup) {
    const host = new Host(`db${this.hosts.length + 1}`, this.#Node, this);
    host.process.skewMs = TICK_MS * this.random.between(-4, 4);
    if (backup) host.node.restore(backup);
    this.hosts.push(host);
    return host;
  }

  destroy(host) {
    host.destroyed = true;
    host.crash();
  }

  /** The highest mark of `orders` that this or any host was seen to hold. */
  highestEver(host) {
    return (this.#highest = larger(this.#highest, highestOn(host.node, "orders")));
  }

  /** Servers' lists lag behind: they may lack new nodes, and still have old ones. */
  hostsForServers() {
    const members = this.operator.memberHosts();
    const isListed = (host) =>
      members.includes(host) || (!host.destroyed && this.random.chance(0.5));
    return this.hosts.filter(isListed);
  }

  spreadUrls = () => {
    for (const server of this.servers) {
      if (this.random.chance(0.7)) server.setHosts(this.hostsForServers());
    }
  };

  restartServer(index, skewMs = this.servers[index]?.process.skewMs) {
    if (this.servers[index]) this.servers[index].process.alive = false;
    const hosts = this.hostsForServers();
    const options = { skewMs, reserveAheadMs: this.random.pick([2000, 8000, 60_000]) };
    this.servers[index] = new SimServer(this, `server${index + 1}`, hosts, options);
  }

  advance(server) {
    const past = this.highestEver(this.operator.keeper) + BigInt(this.random.between(0, 50_000));
    if (!server.process.paused) server.attempt((issuer) => issuer.catalog.advance("orders", past));
  }

  /** Each server has its own idea of the definition. */
  createLate(server) {
    if (server.process.paused) return;
    const start = BigInt(this.random.between(1, 3));
    const definition = defineAutoIncrement("late", { start, max: 2n ** 18n });
    server.attempt(async (issuer) => {
      this.judge.defined((await issuer.catalog.create(definition)).record.definition);
      if (!this.#names.includes("late")) this.#names.push("late");
    });
  }

  async #setUp() {
    const { random, operator, weather } = this;
    const hosts = Array.from({ length: random.between(2, 3) }, () => this.addHost());
    operator.mishapRate = 0.02;
    while (!(await operator.init(hosts, hosts.length)));
    operator.mishapRate = random.pick([0, 0.01, 0.04]);
    operator.keeper = random.pick(hosts);
    if (weather.anchored) this.network.anchor = operator.keeper;
    for (let index = 0; index < 3; index++) this.restartServer(index, 0);
    const { issuer } = this.servers[0];
    await issuer.catalog.create(this.orders);
    if (!weather.snowflake) return;
    const bits = { time: 41, datacenter: 0, worker: 4, counter: 1 };
    const options = { bits, maxWindowMs: random.pick([1000, 4000, 20_000]) };
    await issuer.catalog.create(defineSnowflake("events", options, this.scheduler.wallMs));
    this.#names.push("events");
  }

  #startLoad() {
    const { random, scheduler } = this;
    // Uneven, so that a node which only one server reaches can get ahead of the others.
    const appetites = this.servers.map(() => random.pick([20, 20, 3000]));
    let cancel;
    const tick = () => {
      cancel = scheduler.after(TICK_MS, tick);
      for (const host of this.hosts) this.highestEver(host);
      // Leaves some of the range for the check that service resumes.
      if (this.#highest - this.orders.start > RANGE / 2n) appetites.fill(5);
      for (const [index, server] of this.servers.entries()) {
        const most = { orders: appetites[index], events: 6, late: 20 };
        for (const name of this.#names) void server.draw(name, random.between(1, most[name]));
      }
    };
    tick();
    return () => cancel();
  }

  /** Each run leaves out some kinds of fault, so that the others come in rarer combinations. */
  async #injectFaults() {
    const { random, scheduler } = this;
    const kinds = faultsOf(this).filter((_, index) => index === 0 || random.chance(0.75));
    const urn = kinds.flatMap((kind) => Array(kind[0]).fill(kind));
    const gapMs = random.pick([1500, 4000]);
    let count = 0;
    for (; scheduler.nowMs < FAULTS_FOR_MS; count++) {
      await scheduler.sleep(random.between(0, gapMs));
      const [, name, action] = random.pick(urn);
      for (const host of this.hosts) this.highestEver(host);
      this.trace(`FAULT ${name} ${(await action()) ?? ""}`);
    }
    return count;
  }

  /** What an operator would do: mend the network and the clocks, and recover what is broken. */
  async #heal() {
    const { operator, scheduler } = this;
    this.trace("HEAL");
    this.network.heal();
    operator.mishapRate = 0;
    for (const { process } of [...this.hosts, ...this.servers]) process.skewMs = 0;
    await scheduler.sleep(8000);
    while (operator.running.size > 0) await Promise.all(operator.running);
    for (let round = 0; operator.broken().length > 0; round++) {
      if (round === 3) throw new Error(`offsets ${operator.broken()} could not be recovered`);
      await operator.recover(operator.broken());
    }
    for (const [index, server] of this.servers.entries()) {
      // A time that followed two clocks into the future stays there until a restart.
      if (this.weather.wildClocks) this.restartServer(index);
      else server.setHosts(operator.memberHosts());
    }
  }

  async #expectService() {
    const deadlineMs = this.scheduler.nowMs + RESUME_WITHIN_MS;
    const resumes = async (server, name) => {
      // More than it has in reserve, so that it has to reserve.
      const count =
        1 + Number(server.issuer.sequences.get(name)?.status().autoIncrement?.reserved ?? 0);
      for (let error; (error = await server.draw(name, count)); await this.scheduler.sleep(2000)) {
        if (this.scheduler.nowMs < deadlineMs) continue;
        throw new Error(`${server.name} did not resume serving "${name}": ${error.message}`);
      }
    };
    await Promise.all(this.servers.flatMap((server) => this.#names.map((n) => resumes(server, n))));
  }
}
