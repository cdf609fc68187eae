import { MAX_ID } from "../../client/common/limits.js";
import { highestOf, larger } from "../../server/core/protocol/records.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { isClosed } from "../../server/core/strategies/majority.js";
import { defineOrdered } from "../../server/core/strategies/ordered/definition.js";
import { defineSnowflake } from "../../server/core/strategies/snowflake/definition.js";
import { NumberCallers } from "./number-callers.js";
import { TICK_MS } from "./weather.js";

/** Small, so that ceilings are reached and raised all the time. */
const RANGE = 2n ** 21n;
/** Long enough for windows to pass, closed numbers to open and servers' times to come back. */
const RESUME_WITHIN_MS = 240_000;

/** What a run asks of its servers: IDs, and changes to sequences. */
export class Callers {
  #world;
  #names = [];
  /** By sequence, the highest mark that any database was seen to hold. */
  #highest = new Map();
  #orders;

  constructor(world) {
    this.#world = world;
    this.numbers = new NumberCallers(world);
  }

  get orders() {
    return this.#orders;
  }

  get drawable() {
    return this.#names;
  }

  async createSequences() {
    const { random, scheduler, servers, judge } = this.#world;
    const start = random.pick([1n, 2n ** 53n - 1000n, MAX_ID - RANGE]);
    this.#orders = defineAutoIncrement("orders", { start, max: start + RANGE - 10_000n });
    const events = {
      bits: { time: 41, datacenter: 0, worker: 4, counter: 1 },
      maxWindowMs: random.pick([1000, 4000, 20_000]),
      tickMs: random.pick([1, 1, 10, 70]),
      counterFirst: random.chance(0.3),
    };
    const definitions = [
      this.#orders,
      defineSnowflake("events", events, scheduler.wallMs),
      (this.#world.focus?.ordered ?? random.chance(0.6)) &&
        defineOrdered("invoices", random.chance(0.3) ? { dated: { period: "day" } } : {}),
    ];
    for (const definition of definitions.filter(Boolean)) {
      await servers[0].issuer.catalog.create(definition);
      judge.defined(definition);
      this.#names.push(definition.name);
    }
    await this.numbers.create();
  }

  noteMarks() {
    for (const { node } of this.#world.hosts) {
      for (const name of ["orders", "invoices"]) {
        const record = node.sequences.get(name);
        if (record)
          this.#highest.set(name, larger(this.#highest.get(name) ?? 0n, highestOf(record)));
      }
    }
  }

  pastValues() {
    return new Map([["orders", this.#highest.get("orders")]]);
  }

  /** Returns a function that stops it. */
  startLoad() {
    const { random, scheduler, servers, judge, hosts } = this.#world;
    // Uneven, so that a node which only one server reaches can get ahead of the others.
    const appetites = servers.map(() => random.pick([20, 20, 3000]));
    let cancel;
    const tick = () => {
      cancel = scheduler.after(TICK_MS, tick);
      judge.checkNodes(hosts, scheduler.wallMs);
      this.numbers.tick();
      // Leaves some of the range for the check that service resumes.
      if (judge.highest("orders") - this.#orders.start > RANGE / 3n) appetites.fill(5);
      for (const [index, server] of servers.entries()) {
        const most = { orders: appetites[index], events: 6, late: 20, invoices: 4 };
        for (const name of this.#world.focus?.gapless ? [] : this.#names) {
          const draw = () =>
            void (server.process.alive && server.draw(name, random.between(1, most[name])));
          if (name !== "invoices") draw();
          // Some race each other, and some follow each other.
          else if (random.chance(0.35))
            scheduler.after(random.pick([0, random.between(0, TICK_MS)]), draw);
        }
      }
    };
    tick();
    return () => cancel();
  }

  advance(server) {
    this.noteMarks();
    const name = this.#world.random.pick(this.#names.filter((name) => this.#highest.has(name)));
    // Advancing a closed sequence is `reopen`'s business.
    if (name === "invoices" && this.#world.operator.running.size > 0) return;
    if (name === "invoices" && this.#world.operator.membership.orderedClosedVersion) return;
    const jump = this.#world.random.between(0, name === "orders" ? 50_000 : 50);
    return this.#advance(server, name, this.#highest.get(name) + BigInt(jump));
  }

  /** As the runbook says: stops the nodes that were forced out, and advances past the highest ID. */
  async reopen() {
    const { operator, random, servers } = this.#world;
    if (!this.#isClosed() || operator.running.size > 0 || operator.broken().length > 0) return;
    const members = operator.memberHosts();
    for (const host of this.#world.living()) if (!members.includes(host)) this.#world.destroy(host);
    this.noteMarks();
    await this.#advance(random.pick(servers), "invoices", this.#highest.get("invoices"), true);
  }

  /** Each server has its own idea of the definition. */
  createLate(server) {
    const start = BigInt(this.#world.random.between(1, 3));
    const definition = defineAutoIncrement("late", { start, max: 2n ** 18n });
    return this.#call(server, async (catalog) => {
      this.#world.judge.defined((await catalog.create(definition)).record.definition);
      if (!this.#names.includes("late")) this.#names.push("late");
    });
  }

  update(server) {
    const { random, judge } = this.#world;
    const max = this.#orders.max + BigInt(random.between(1, 10_000));
    const [name, change] = random.pick([
      ["orders", { max }],
      ["orders", { max }],
      ["orders", { headroom: BigInt(random.between(5000, 40_000)) }],
      ["orders", { retired: random.chance(0.3) }],
      ["events", { workers: random.pick(["0-11", "4-15", ""]) }],
    ]);
    if (change.max) judge.maxAsked(this.#orders, max);
    return this.#call(server, async (catalog) => {
      await catalog.update(name, change);
      if (change.max) judge.maxConfirmed(this.#orders, max);
    });
  }

  /** Undoes what was done on purpose, and then every server must serve every sequence. */
  async expectService() {
    const { scheduler, servers, judge, operator } = this.#world;
    const deadlineMs = scheduler.nowMs + RESUME_WITHIN_MS;
    const keepTrying = async (what, attempt) => {
      for (let error; (error = await attempt()); await scheduler.sleep(2000)) {
        if (scheduler.nowMs >= deadlineMs) throw new Error(`${what}: ${error.message}`);
      }
    };
    judge.checkMembers(operator.memberHosts());
    const settings = { orders: { retired: false }, events: { workers: "" } };
    for (const name of this.#names.filter((name) => settings[name])) {
      await keepTrying(`"${name}" was not updated`, () =>
        this.#call(servers[0], (catalog) => catalog.update(name, settings[name])),
      );
    }
    await keepTrying("invoices stayed closed", async () => {
      await this.reopen();
      return this.#isClosed() && { message: "advance failed" };
    });
    const resumes = (server, name) => {
      // More than it has in reserve, so that it has to reserve.
      const count =
        1 + Number(server.issuer.sequences.get(name)?.status().autoIncrement?.reserved ?? 0);
      return keepTrying(`${server.name} did not resume serving "${name}"`, () =>
        server.draw(name, count),
      );
    };
    await Promise.all(
      servers.flatMap((server) => this.#names.map((name) => resumes(server, name))),
    );
    await this.numbers.expectService(keepTrying);
    judge.checkNodes(this.#world.hosts, scheduler.wallMs);
  }

  #isClosed() {
    return this.#world.operator.memberHosts().some(({ node }) => {
      const record = node.sequences.get("invoices");
      return record && isClosed(record, node.row.membership);
    });
  }

  #advance(server, name, past, reopen = false) {
    return this.#call(server, async (catalog) => {
      const record = await catalog.advance(name, past, { reopen, confirmJump: true });
      this.#world.judge.advanced(record, past, server.issuer.cluster.membership.version);
    });
  }

  /** A server that is killed never answers. */
  #call(server, work) {
    if (server.process.paused) return { message: "paused" };
    return server.attempt(({ catalog }) => work(catalog));
  }
}
