import { seeded } from "../support/random.js";
import { Callers } from "./callers.js";
import { commandFaults } from "./commands.js";
import { copyFaults } from "./copies.js";
import { Excuses } from "./excuses.js";
import { passingFaults } from "./faults.js";
import { expectLevel, heal } from "./healing.js";
import { Judge } from "./judge.js";
import { lossFaults } from "./losses.js";
import { MemoryNode } from "./memory/node.js";
import { Host, Network } from "./network.js";
import { Operator } from "./operator.js";
import { rewindFaults } from "./rewinds.js";
import { Scheduler } from "./scheduler.js";
import { SimServer } from "./sim-server.js";
import { TICK_MS, WEATHERS } from "./weather.js";

const FAULTS_FOR_MS = 40_000;

/**
 * One run: a cluster, its load and its faults, all from one seed. Rejects if a guarantee breaks.
 * `focus` keeps it to one weather and the kinds of fault that it names.
 */
export function simulate(seed, { Node = MemoryNode, trace, focus } = {}) {
  const world = new World(seed, Node, trace, focus);
  return world.scheduler.run(Promise.race([world.story(), world.failure]));
}

class World {
  scheduler = new Scheduler();
  excuses = new Excuses(this);
  judge = new Judge(this.excuses);
  hosts = [];
  servers = [];
  failure = new Promise((_, reject) => (this.fail = reject));
  #Node;

  constructor(seed, Node, trace, focus) {
    this.focus = focus;
    this.#Node = Node;
    this.random = seeded(seed);
    this.weather =
      WEATHERS.find(({ name }) => name === focus?.weather) ?? WEATHERS[seed % WEATHERS.length];
    this.losesEverything = this.weather.catastrophes && this.random.chance(0.3);
    this.network = new Network(this);
    this.operator = new Operator(this);
    this.callers = new Callers(this);
    this.trace = (line) => trace?.(`${String(this.scheduler.nowMs).padStart(7)} ${line}`);
  }

  async story() {
    await this.#setUp();
    const stopLoad = this.callers.startLoad();
    const faults = await this.#injectFaults();
    stopLoad();
    await heal(this);
    await this.callers.expectService();
    await expectLevel(this);
    return { tally: this.judge.tally, faults, endMs: this.scheduler.nowMs };
  }

  living() {
    return this.hosts.filter((host) => !host.destroyed);
  }

  /** A host that may be lost. One that a `resume` is under way for must lose nothing meanwhile. */
  expendable = () =>
    this.random.pick(
      this.living().filter((host) => host !== this.operator.keeper && !host.resuming),
    );

  withHost = (pick, action) => () => {
    const host = pick();
    if (host) action(host);
    return host?.address;
  };

  withServer = (action) => () => {
    const index = this.random.between(0, this.servers.length - 1);
    action(this.servers[index], index);
    return this.servers[index].name;
  };

  addHost(backup) {
    const host = new Host(`db${this.hosts.length + 1}`, this.#Node, this);
    host.process.skewMs = TICK_MS * this.random.between(-4, 4);
    if (backup) {
      host.node.restore(backup);
      this.judge.rewound(backup.row);
    }
    this.hosts.push(host);
    return host;
  }

  restartHost(host, downMs) {
    host.crash();
    this.scheduler.after(downMs, () => (host.up = !host.destroyed));
  }

  destroy(host) {
    host.destroyed = true;
    host.crash();
  }

  /** Servers' lists lag behind: they may lack new nodes, and still have old ones. */
  hostsForServers() {
    const members = this.operator.memberHosts();
    return this.hosts.filter(
      (host) =>
        members.includes(host) || (!host.destroyed && host.node.row && this.random.chance(0.5)),
    );
  }

  spreadUrls = () => {
    for (const server of this.servers) {
      if (this.random.chance(0.7)) server.setHosts(this.hostsForServers());
    }
  };

  restartServer(
    index,
    skewMs = this.servers[index]?.process.skewMs,
    hosts = this.hostsForServers(),
  ) {
    if (this.servers[index]) this.servers[index].process.alive = false;
    const options = { skewMs, reserveAheadMs: this.random.pick([2000, 8000, 60_000]) };
    this.servers[index] = new SimServer(this, `server${index + 1}`, hosts, options);
  }

  async #setUp() {
    const { random, operator, weather } = this;
    const hosts = Array.from(
      { length: random.pick(weather.copies ? [1, 2, 3, 3] : [2, 3, 3]) },
      () => this.addHost(),
    );
    operator.mishapRate = 0.02;
    while (!(await operator.init(hosts, hosts.length)));
    operator.mishapRate = this.focus?.mishapRate ?? random.pick([0, 0.01, 0.04]);
    operator.keeper = random.pick(hosts);
    if (weather.anchored) this.network.anchor = operator.keeper;
    for (let index = 0; index < 3; index++) this.restartServer(index, 0);
    await this.callers.createSequences();
    if (!weather.copies)
      this.network.passDelay = this.focus ? (this.focus.passDelay ?? 0) : random.pick([0, 0, 0.7]);
  }

  /** Each run leaves out some kinds of fault, so that the others come in rarer combinations. */
  async #injectFaults() {
    const { random, scheduler, weather, servers, callers } = this;
    const all = [
      ...passingFaults(this),
      ...(weather.copies ? copyFaults(this) : [...lossFaults(this), ...commandFaults(this)]),
      ...(callers.numbers.faults?.() ?? []),
      ...(weather.rewinds ? rewindFaults(this) : []),
      // A sequence that is newer than the backups would not survive the loss of everything.
      ...(this.losesEverything
        ? []
        : [[2, "race to create", () => servers.forEach((s) => void callers.createLate(s))]]),
    ];
    const kinds = all.filter(
      ([, name], index) =>
        this.focus?.faults.includes(name) ?? (index === 0 || random.chance(0.65)),
    );
    const urn = kinds.flatMap((kind) => Array(kind[0]).fill(kind));
    const gapMs = random.pick([1500, 4000]);
    let count = 0;
    for (; scheduler.nowMs < FAULTS_FOR_MS; count++) {
      await scheduler.sleep(random.between(0, gapMs));
      const [, name, action] = random.pick(urn);
      this.trace(`FAULT ${name} ${(await action()) ?? ""}`);
    }
    return count;
  }
}
