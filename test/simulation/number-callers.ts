import { Conflict } from "../../server/core/strategies/gapless/conflicts.js";
import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { isClosed } from "../../server/core/strategies/majority.js";
import { judgeNumbers } from "../support/gapless-judge.js";
import { Fault } from "./judge.js";
import { TICK_MS } from "./weather.js";

const NAME = "numbers";
const ASKER = { name: "", cancelled: false };
/** The last is seldom used, so that what a node missed of it stays missed. */
const SCOPES = ["a", "a", "a", "a", "b", "b", "b", "c"];
/** First used once all is mended, so that a run whose other scopes are all excused still shows service. */
const LATE_SCOPE = "d";
/** The run begins on the first, and passes midnight. */
const DATES = [undefined, undefined, "2026-05-31", "2026-06-01"];
/** By then a call whose nodes have been stopped has returned, or will fail. */
const CALLS_END_MS = 5000;

const closingOf = (membership) => membership?.orderedClosedVersion ?? 0;
const placeOf = ({ scope, period, number }) => `${scope} ${period} ${number}`;
const rowOf = ({ scope, key, period, number, storedDate }) => ({
  scope,
  key,
  number,
  period,
  date: storedDate,
});

/** The callers of a gapless sequence, who retry on any server, and what they saw. */
export class NumberCallers {
  #world;
  #definition;
  #documents = [];
  #calls = [];
  /** When the sequence was last found closed. A number that was asked for before may be lost. */
  #closedAtMs = -Infinity;
  /** The last closing whose losses the operator has made good. */
  #reopenedAfter = 0;
  #reopening = false;
  /** The places at which an import has tried to put a key that no caller was given there. */
  #contested = new Set();

  constructor(world) {
    this.#world = world;
  }

  async create() {
    const { random, servers, judge, focus } = this.#world;
    if (!(focus ? focus.gapless : random.chance(0.5))) return;
    this.#definition = defineGapless(NAME, random.chance(0.3) ? { dated: { period: "day" } } : {});
    await servers[0].issuer.catalog.create(this.#definition);
    judge.defined(this.#definition);
    this.#overlookExcused();
  }

  /** A node command stops at a conflict, until a person has chosen a side. That is taken as done where it is excused. */
  #overlookExcused() {
    const world = this.#world;
    const addHost = world.addHost.bind(world);
    const prepare = (host) => {
      host.node.overlooks = (scope) => this.#isExcused(scope);
      return host;
    };
    world.hosts.forEach(prepare);
    world.addHost = (backup) => prepare(addHost(backup));
  }

  /** Some calls race each other, and some follow each other. */
  tick() {
    const { random, scheduler, servers, focus } = this.#world;
    if (!this.#definition) return;
    const nextMs = random.between(0, TICK_MS);
    for (const server of servers.filter(() => random.chance(focus ? 0.6 : 0.3))) {
      const act = random.chance(0.85)
        ? () => this.#assign(server, Array.from({ length: random.between(1, 3) }, this.#document))
        : random
            .pick([this.#audit, this.#advanceOne, this.#importSome, this.#assignInTurn])
            .bind(this, server);
      scheduler.after(random.pick([nextMs, nextMs + 3, random.between(0, TICK_MS)]), act);
    }
  }

  /** As [weight, name, action]. */
  faults() {
    const world = this.#world;
    const { operator, scheduler, servers, weather, withServer } = world;
    if (!this.#definition) return [];
    const stop = async (server, index) => {
      await server.issuer.finish();
      if (servers[index] === server) world.restartServer(index);
    };
    const close = async () => {
      await operator.idle();
      for (const host of operator.memberHosts())
        if (host !== operator.keeper && !host.resuming) world.destroy(host);
      if (operator.broken().length > 0) await operator.recover(operator.broken());
      for (const server of servers) server.setHosts(operator.memberHosts());
      await scheduler.sleep(1000);
      await this.reopen();
    };
    return [
      [1, "stop server", withServer((...args) => void (args[0].process.paused || stop(...args)))],
      [1, "race to import", () => servers.forEach((server) => void this.#importSome(server))],
      ...(weather.copies ? [] : [[1, "lose a majority", close]]),
    ];
  }

  /**
   * As the manual says: stops the nodes that were forced out, and imports or advances past what the
   * application has. It may leave out what every member knows of.
   */
  async reopen() {
    const { operator, random, scheduler, servers } = this.#world;
    const isCalm = () => operator.running.size === 0 && operator.broken().length === 0;
    if (!this.#isClosed() || !isCalm() || this.#reopening) return;
    const { version } = operator.membership;
    const members = operator.memberHosts();
    for (const host of this.#world.living()) if (!members.includes(host)) this.#world.destroy(host);
    this.#reopening = true;
    scheduler.after(2 * CALLS_END_MS, () => (this.#reopening = false));
    await scheduler.sleep(CALLS_END_MS);
    const isKnown = (call) => operator.memberHosts().every(({ node }) => knowsOf(node, call));
    const listed = this.#calls.filter(random.pick([() => true, (call) => !isKnown(call)]));
    const rows = listed.map(({ scope, period, number }) => ({ scope, past: number, date: period }));
    const documents = [...new Map(listed.map((call) => [call.key, call])).values()];
    const closing = closingOf(operator.membership);
    this.#closedAtMs = scheduler.nowMs;
    await this.#call(random.pick(servers), async (numbers, { catalog, cluster }) => {
      if (random.chance(0.5)) await this.#import(numbers, documents.map(rowOf));
      await numbers.advance(rows, {}, ASKER);
      // The list is complete only for the closing that it was made after.
      if (isCalm() && [operator, cluster].every((of) => of.membership.version === version)) {
        await catalog.reopen(NAME);
        this.#reopenedAfter = closing;
      }
    });
  }

  /** Once all is mended: every server numbers, and the whole history is sound. */
  async expectService(keepTrying) {
    const { servers } = this.#world;
    if (!this.#definition) return;
    await keepTrying(`"${NAME}" stayed closed`, async () => {
      await this.reopen();
      return this.#isClosed() && { message: "reopening failed" };
    });
    for (const server of servers) {
      await keepTrying(`${server.name} did not resume serving "${NAME}"`, () =>
        this.#assign(
          server,
          [this.#document(), this.#newDocument()].filter(({ scope }) => !this.#isExcused(scope)),
        ),
      );
    }
    for (const server of this.#isExcused(LATE_SCOPE) ? [] : servers) {
      const document = this.#newDocument({ scope: LATE_SCOPE });
      await keepTrying(`${server.name} did not serve a new scope of "${NAME}"`, () =>
        this.#assign(server, [document]),
      );
    }
    await keepTrying(`"${NAME}" could not be listed`, () => this.#audit(servers[0], true));
  }

  #newDocument(given) {
    const { random, scheduler } = this.#world;
    const date = this.#definition.dated && random.pick(DATES);
    const key = `k${this.#documents.length}`;
    this.#documents.push({
      scope: random.pick(SCOPES),
      key,
      date,
      askedAt: scheduler.nowMs,
      ...given,
    });
    return this.#documents.at(-1);
  }

  /** A new one, or a retry: of one of the last, which may still be under way, or of any. */
  #document = () => {
    const { random } = this.#world;
    const earlier = random.pick(this.#documents.slice(random.pick([-6, 0])));
    return earlier && random.chance(0.4) ? earlier : this.#newDocument();
  };

  #assign(server, documents) {
    const { scheduler } = this.#world;
    const startedAt = scheduler.nowMs;
    return this.#call(server, async (numbers) => {
      // One at a time, so that none is recorded later than it returned.
      const results = await Promise.all(
        documents.map(async (document) => {
          const [result] = await numbers.assign([document], ASKER);
          if (result instanceof Error) return result;
          const { period, number, imported, date: storedDate } = result;
          const answer = { period, number, imported, storedDate };
          this.#calls.push({ ...document, ...answer, startedAt, endedAt: scheduler.nowMs });
          this.#world.trace(
            `${server.name}: ${document.key} is ${document.scope} ${period} ${number}`,
          );
        }),
      );
      for (const error of results) if (error) throw error;
    });
  }

  /** One after the other in one scope, so that the rounds need no promise. Some are retries. */
  async #assignInTurn(server) {
    const { random } = this.#world;
    const { scope, date } = this.#newDocument();
    for (let count = 0; count < 8; count++) {
      const earlier = this.#documents.filter((one) => one.scope === scope).slice(-12);
      const document = random.chance(0.25)
        ? random.pick(earlier)
        : this.#newDocument({ scope, date });
      if (await this.#assign(server, [document])) return;
    }
  }

  #advanceOne(server) {
    const { random } = this.#world;
    const call = random.pick(this.#calls.slice(-5));
    const row = call && { scope: call.scope, past: call.number + 2n, date: call.period };
    return row && this.#call(server, (numbers) => numbers.advance([row], {}, ASKER));
  }

  /** Rows that the ledger has, and keys old or new at numbers that are taken, skipped or still to come. */
  #importSome(server) {
    const { random } = this.#world;
    if (this.#calls.length === 0) return;
    const rows = Array.from({ length: random.between(1, 3) }, () => {
      const near = random.pick(this.#calls.slice(random.pick([-5, 0])));
      if (random.chance(0.3)) return rowOf(near);
      const { scope, period } = near;
      const fellows = this.#calls
        .slice(-20)
        .filter((c) => c.scope === scope && c.period === period);
      const key =
        (random.chance(0.3) && random.pick(fellows)?.key) ||
        this.#newDocument({ scope, date: period }).key;
      const number = near.number + BigInt(random.between(near.number > 2n ? -2 : 0, 4));
      this.#contested.add(placeOf({ scope, period, number }));
      return { scope, key, period, number };
    });
    return this.#call(server, (numbers) => this.#import(numbers, rows));
  }

  async #import(numbers, rows) {
    const { scheduler, trace } = this.#world;
    const startedAt = scheduler.nowMs;
    const { refused } = await numbers.import(rows, {}, ASKER);
    trace(
      `import of ${rows.map((row) => `${row.key} at ${placeOf(row)}`)}: ${refused.length} refused`,
    );
    const times = { startedAt, endedAt: scheduler.nowMs };
    for (const row of refused.length === 0 ? rows : [])
      this.#calls.push({ ...row, imported: true, storedDate: row.date, ...times });
  }

  /** Lists the ledger, which must have all that was answered before. */
  #audit(server, isLast = false) {
    const { random, operator, judge, hosts } = this.#world;
    const [calls, reopenedAfter] = [[...this.#calls], this.#reopenedAfter];
    const limit = random.pick([7, 1000]);
    const scopes = [...new Set(SCOPES), LATE_SCOPE];
    return this.#call(server, async (numbers, { cluster }) => {
      const [ledger, before] = [[], cluster.membership];
      // A scope that is excused may have a conflict, which fails the list that meets it.
      const sound = scopes.filter((scope) => !this.#isExcused(scope));
      for (const scope of sound.length < scopes.length ? sound : [undefined]) {
        for (let page = {}; !page.entries || page.next;) {
          page = await numbers.list({ scope, after: page.next, limit }, ASKER);
          ledger.push(...page.entries);
        }
      }
      // Until the operator has made good what a closing lost, the two sides of it may differ.
      const closing = Math.max(...hosts.map(({ node }) => closingOf(node.row?.membership)));
      const isOpen = isLast || (closing === reopenedAfter && closingOf(before) === closing);
      const mayBeLost = closingOf(operator.membership) > 0 ? this.#mayBeLost : undefined;
      for (const scope of scopes) {
        const [own, entries] = [calls, ledger].map((all) =>
          all.filter((one) => one.scope === scope),
        );
        if (!judge.checks("gapless", own.length, !isOpen || this.#isExcused(scope))) continue;
        const [fault] = judgeNumbers({
          calls: this.#uncontested(own, entries),
          ledger: entries,
          mayBeLost,
        });
        if (fault) throw this.#fault(fault);
      }
    });
  }

  #mayBeLost = ({ startedAt }) => startedAt <= this.#closedAtMs;

  /** An import may give a lost number any key, with any date: that is the operator's word. */
  #uncontested(calls, entries) {
    const imports = new Set(entries.filter(({ imported }) => imported).map(placeOf));
    const mayDiffer = (call) => this.#contested.has(placeOf(call)) && this.#mayBeLost(call);
    const byImport = new Set(calls.filter(({ imported }) => imported).map(placeOf));
    return calls.filter(
      (call) => !(mayDiffer(call) && (imports.has(placeOf(call)) || byImport.has(placeOf(call)))),
    );
  }

  #isExcused(scope) {
    return this.#world.excuses.isExcused(NAME, scope);
  }

  #fault(what) {
    return new Fault(`"${NAME}" at ${this.#world.scheduler.nowMs} ms: ${what}`);
  }

  #isClosed() {
    return this.#world.operator.memberHosts().some(({ node }) => {
      const record = node.sequences.get(NAME);
      return record && isClosed(record, node.row.membership);
    });
  }

  /** Resolves to the error, if any. A server that is killed never answers. */
  async #call(server, work) {
    if (server.process.paused || !server.process.alive) return { message: "paused" };
    const error = await server.attempt(async (issuer) => work(await issuer.numbers(NAME), issuer));
    if (error instanceof Conflict) {
      if (!this.#isExcused(error.scope)) this.#world.fail(this.#fault(error.message));
    } else if (["INTERNAL", "KEY_REUSED"].includes(error?.reason)) this.#world.fail(error);
    return error;
  }
}

/** Whether a node has come as far as a call's number, in its ledger or its proposal. */
function knowsOf({ ledgers }, { scope, period, number }) {
  const { batches = new Map(), proposal } = ledgers.get(NAME)?.scopes.get(scope) ?? {};
  return [...batches.values(), proposal?.batch.entries ?? []]
    .flat()
    .some((entry) => !entry.imported && entry.period === period && entry.number >= number);
}

/** Whether a node holds less than this ledger: a promise, a proposal or a batch. A settle adds no knowledge. */
export function lacksLedger(node, name, { scopes }) {
  const own = node.ledgers.get(name);
  return [...scopes].some(([scope, { promised, proposal, batches }]) => {
    const held = own?.scopes.get(scope);
    const has = (index) => held?.batches.has(index) || held?.proposal?.batch.index === index;
    return (
      ((held?.promised ?? "") < promised && (own?.copiedPromise ?? "") < promised) ||
      (held?.proposal?.ballot ?? "") < (proposal?.ballot ?? "") ||
      ![...batches.keys()].every(has)
    );
  });
}

/** Whether the nodes have the same batches, and every proposal is settled. */
export function hasOneLedger(nodes, name, skips = () => false) {
  const scopesOf = ({ ledgers }) =>
    [...(ledgers.get(name)?.scopes ?? [])].filter(([scope]) => !skips(scope));
  const batchesOf = (node) =>
    scopesOf(node).flatMap(([scope, { batches }]) =>
      [...batches.keys()].map((index) => `${scope} ${index}`),
    );
  const isSettled = ([, { proposal }]) => !proposal || proposal.settled !== undefined;
  const all = new Set(nodes.flatMap(batchesOf));
  return nodes.every(
    (node) => batchesOf(node).length === all.size && scopesOf(node).every(isSettled),
  );
}
