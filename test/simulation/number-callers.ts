import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { isClosed } from "../../server/core/strategies/majority.js";
import { judgeNumbers } from "../support/gapless-judge.js";
import { Fault } from "./judge.js";
import { TICK_MS } from "./weather.js";

const NAME = "numbers";
const ASKER = { name: "", cancelled: false };
/** The last is seldom used, so that what a node missed of it stays missed. */
const SCOPES = ["a", "a", "a", "a", "b", "b", "b", "c"];
/** The run begins on the first, and passes midnight. */
const DATES = [undefined, undefined, "2026-05-31", "2026-06-01"];
/** By then a call whose nodes have been stopped has returned, or will fail. */
const CALLS_END_MS = 5000;

/** The callers of a gapless sequence, who retry on any server, and what they saw. */
export class NumberCallers {
  #world;
  #definition;
  #documents = [];
  #calls = [];
  /** When the sequence was last found closed. A number that was asked for before may be lost. */
  #closedAtMs = -Infinity;
  #reopening = false;

  constructor(world) {
    this.#world = world;
  }

  async create() {
    const { random, servers, judge, focus } = this.#world;
    if (!(focus ? focus.gapless : random.chance(0.5))) return;
    this.#definition = defineGapless(NAME, random.chance(0.3) ? { dated: { period: "day" } } : {});
    await servers[0].issuer.catalog.create(this.#definition);
    judge.defined(this.#definition);
  }

  /** Some calls race each other, and some follow each other. */
  tick() {
    const { random, scheduler, servers, focus } = this.#world;
    if (!this.#definition) return;
    const nextMs = random.between(0, TICK_MS);
    for (const server of servers.filter(() => random.chance(focus ? 0.6 : 0.3))) {
      const act = random.chance(0.9)
        ? () => this.#assign(server, Array.from({ length: random.between(1, 3) }, this.#document))
        : random.pick([() => this.#audit(server), () => this.#advanceOne(server)]);
      scheduler.after(random.pick([nextMs, nextMs + 3, random.between(0, TICK_MS)]), act);
    }
  }

  /** As the manual says: stops the nodes that were forced out, and advances every scope. */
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
    const rows = this.#calls.map(({ scope, period, number }) => ({
      scope,
      past: number,
      date: period,
    }));
    this.#closedAtMs = scheduler.nowMs;
    await this.#call(random.pick(servers), async (numbers, { catalog, cluster }) => {
      await numbers.advance(rows, {}, ASKER);
      // The list is complete only for the closing that it was made after.
      if (isCalm() && [operator, cluster].every((of) => of.membership.version === version)) {
        await catalog.reopen(NAME);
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
        this.#assign(server, [this.#document(), this.#newDocument()]),
      );
    }
    await keepTrying(`"${NAME}" could not be listed`, () => this.#audit(servers[0], true));
  }

  #newDocument() {
    const { random, scheduler } = this.#world;
    const date = this.#definition.dated && random.pick(DATES);
    const key = `k${this.#documents.length}`;
    this.#documents.push({ scope: random.pick(SCOPES), key, date, askedAt: scheduler.nowMs });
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
          const { period, number } = result;
          this.#calls.push({ ...document, period, number, startedAt, endedAt: scheduler.nowMs });
          this.#world.trace(
            `${server.name}: ${document.key} is ${document.scope} ${period} ${number}`,
          );
        }),
      );
      for (const error of results) if (error) throw error;
    });
  }

  #advanceOne(server) {
    const { random } = this.#world;
    const call = random.pick(this.#calls.slice(-5));
    const row = call && { scope: call.scope, past: call.number + 2n, date: call.period };
    return row && this.#call(server, (numbers) => numbers.advance([row], {}, ASKER));
  }

  /** Lists the ledger, which must have all that was answered before. */
  #audit(server, isLast = false) {
    const { random, operator, scheduler, hosts } = this.#world;
    const calls = [...this.#calls];
    const closingOf = (membership) => membership?.orderedClosedVersion ?? 0;
    const limit = random.pick([7, 1000]);
    return this.#call(server, async (numbers, { cluster }) => {
      const [ledger, before] = [[], cluster.membership];
      for (let page = {}; !page.entries || page.next;) {
        page = await numbers.list({ after: page.next, limit }, ASKER);
        ledger.push(...page.entries);
      }
      // Until the operator has made good what a closing lost, the two sides of it may differ.
      const closing = Math.max(...hosts.map(({ node }) => closingOf(node.row?.membership)));
      if (!isLast && (closing > 0 || closingOf(before) > 0)) return;
      const mayBeLost = ({ startedAt }) => startedAt <= this.#closedAtMs;
      const [fault] = judgeNumbers({
        calls,
        ledger,
        mayBeLost: closingOf(operator.membership) > 0 ? mayBeLost : undefined,
      });
      if (fault && !this.#world.excuses.isExcused(NAME))
        throw new Fault(`"${NAME}" at ${scheduler.nowMs} ms: ${fault}`);
    });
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
    if (["INTERNAL", "KEY_REUSED"].includes(error?.reason)) this.#world.fail(error);
    return error;
  }
}

/** Whether a node holds less than this ledger: a promise, a proposal or a batch. */
export function lacksLedger(node, name, { scopes }) {
  const own = node.ledgers.get(name);
  return [...scopes].some(([scope, { promised, proposal, batches }]) => {
    const held = own?.scopes.get(scope);
    return (
      ((held?.promised ?? "") < promised && (own?.copiedPromise ?? "") < promised) ||
      (held?.proposal?.ballot ?? "") < (proposal?.ballot ?? "") ||
      [...batches.keys()].some((index) => !held?.batches.has(index))
    );
  });
}

/** Whether the nodes have the same entries. A proposal that was never decided may be on only one. */
export function hasOneLedger(nodes, name) {
  const batchesOf = ({ ledgers }) =>
    [...(ledgers.get(name)?.scopes ?? [])].flatMap(([scope, { batches }]) =>
      [...batches.keys()].map((index) => `${scope} ${index}`),
    );
  const lastOf = ({ ledgers }) =>
    [...(ledgers.get(name)?.scopes ?? [])].flatMap(([scope, { proposal }]) =>
      proposal ? `${scope} ${proposal.batch.index}` : [],
    );
  const decided = nodes.flatMap(batchesOf);
  return nodes.every((node) => {
    const held = new Set([...batchesOf(node), ...lastOf(node)]);
    return decided.every((batch) => held.has(batch));
  });
}
