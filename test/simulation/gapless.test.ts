// Gapless sequences in virtual time: histories too narrow for chance to find.
import { describe, expect, test } from "vitest";
import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { ScopeView } from "../../server/core/strategies/gapless/scope-view.js";
import { inBrief } from "../support/numbers.js";
import { seeded } from "../support/random.js";
import { ASKER, leaveRound, restoreAll } from "./gapless-histories.js";
import { replace, told } from "./gapless-stories.js";
import { MemoryNode } from "./memory/node.js";
import { commandsOf, emptyHost } from "./scenario.js";

describe("a proposal that levelling has copied to a majority, though a higher one waits on the third node", () => {
  const history = () =>
    told(async ({ hosts: [a, b, c], serve, sleep }) => {
      // The call is to come before a sweeper has finished it.
      replace(MemoryNode, "hasUnsettled", () => false);
      leaveRound(1, "early", [a, b], [a]);
      leaveRound(2, "late", [b, c], [c]);
      const first = await serve([a, b]);
      await sleep(5000);
      expect(b.node.ledgers.get("numbers").scopes.get("").proposal.ballot).toContain("1.dead");
      const early = await first.assign("early");
      first.process.alive = false;
      return [early, await (await serve([b, c])).assign("late")];
    });

  test("is finished before its key is answered", async () => {
    expect(await history()).toEqual([1n, 2n]);
  });

  test("gives one number to two keys if the copy counts as a vote", async () => {
    replace(MemoryNode, "promise", (answer) => ({
      ...answer,
      reports: answer.reports.map((report) => ({ ...report, own: true })),
    }));
    expect(await history()).toEqual([1n, 1n]);
  });
});

describe("the survivor's proposal of a number that the lost majority gave to another key", () => {
  const history = () =>
    told(async (world) => {
      const [a, b, c] = world.hosts;
      leaveRound(1, "undecided", [a, b], [a]);
      leaveRound(2, "answered", [b, c], [b, c]);
      b.up = c.up = false;
      await commandsOf(world).recover([
        [2, emptyHost(world, "db4")],
        [3, emptyHost(world, "db5")],
      ]);
      const { issuer, numbers, assign } = await world.serve(world.hosts);
      expect(await assign("undecided")).toBe("SEQUENCE_CLOSED");
      await numbers.advance([{ scope: "", past: 1n }], {}, ASKER);
      await issuer.catalog.reopen("numbers");
      await assign("undecided");
      return inBrief((await numbers.list({ limit: 10 }, ASKER)).entries);
    });

  test("is void", async () => {
    expect(await history()).toEqual(["1 lost", "2 undecided"]);
  });

  test("would otherwise be finished", async () => {
    replace(ScopeView, "isVoid", () => false);
    expect(await history()).toEqual(["1 undecided"]);
  });
});

test("a server that is stopped after a promise proposes nothing under that ballot", () =>
  told(async ({ hosts, serve }) => {
    const { process, assign } = await serve(hosts);
    const ballots = { promise: new Set(), accept: new Set() };
    for (const { node } of hosts) {
      for (const step of ["promise", "accept"]) {
        node[step] = (request) => {
          if (ballots.promise.size === 0) process.suspend(60_000);
          ballots[step].add(request.ballot);
          return MemoryNode.prototype[step].call(node, request);
        };
      }
    }
    expect(await assign("key")).toBe(1n);
    expect([...ballots.accept]).toEqual([[...ballots.promise].at(-1)]);
    expect(ballots.promise.size).toBeGreaterThan(1);
  }));

test("a scope that loses every race holds up no other", () =>
  told(async ({ hosts, serve, scheduler }) => {
    const { assign } = await serve(hosts);
    for (const { node } of hosts) {
      node.accept = ({ proposals, ...request }) => {
        const others = proposals.filter(({ scope }) => scope !== "contested");
        const answer = MemoryNode.prototype.accept.call(node, { ...request, proposals: others });
        return { ...answer, outbid: others.length < proposals.length ? ["contested"] : [] };
      };
    }
    const contested = assign("key", "contested");
    const startedMs = scheduler.nowMs;
    for (let count = 1n; count <= 20n; count++)
      expect(await assign(`k${count}`, "calm")).toBe(count);
    expect(scheduler.nowMs - startedMs).toBeLessThan(2000);
    expect(await contested).toBe("TOO_MANY_WAITING");
  }));

test("the verdict shows rounds that fail beside sound nodes, and clears with no call", () =>
  told(async ({ hosts, serve, sleep }) => {
    const { assign, numbers } = await serve(hosts);
    for (const { node } of hosts.slice(1)) node.promise = () => ({ refused: "definition" });
    expect(await assign("key")).toBe("NO_MAJORITY");
    await sleep(10_000);
    expect(numbers.status().verdict).toMatchObject({
      state: "blocked",
      problems: [{ reason: "NO_MAJORITY" }],
    });
    for (const { node } of hosts) delete node.promise;
    await sleep(3000);
    expect(numbers.status().verdict.state).toBe("ok");
  }));

test("a server whose clock is a year fast gives numbers only to calls that have a date", () =>
  told(async ({ start, hosts }) => {
    const { issuer } = start({ hosts, skewMs: 366 * 86_400_000 });
    await start().issuer.catalog.create(defineGapless("dated", { dated: { period: "year" } }));
    const requests = [
      { scope: "", key: "a" },
      { scope: "", key: "b", date: "2026-01-05" },
    ];
    expect(await (await issuer.numbers("dated")).assign(requests, ASKER)).toMatchObject([
      { reason: "CLOCK_OUT_OF_LINE" },
      { period: "2026-01-01", number: 1n },
    ]);
  }));

test("levelling reads only the scopes that were written since it last ran, also after a restart", () =>
  told(async ({ hosts, serve, sleep }) => {
    const { assign } = await serve(hosts);
    const awayWhile = async (host, work) => {
      host.crash();
      await work();
      await sleep(3000);
      host.up = true;
      await sleep(10_000);
    };
    await awayWhile(hosts[2], () =>
      Promise.all(
        Array.from({ length: 700 }, (_, at) => at).map(async (at) => {
          await sleep(20 * at);
          await assign("key", `scope-${at}`);
        }),
      ),
    );
    // What was copied is news to the others, so they look at it once.
    await awayWhile(hosts[0], () => {});
    const read = new Set();
    replace(MemoryNode, "readHeads", (answer) => {
      for (const { scope } of answer.heads) read.add(scope);
      return answer;
    });
    await awayWhile(hosts[2], () => assign("missed", "scope-7"));
    expect([...read]).toEqual(["scope-7"]);
    const { scopes } = hosts[2].node.ledgers.get("numbers");
    expect([scopes.size, scopes.get("scope-7").proposal.batch.index]).toEqual([700, 2]);
  }));

test("a successor is not taken to have forgotten the writes of the node that it replaced", () =>
  told(async (world) => {
    const [a, b, c] = world.hosts;
    // Only the third node knows how often it has written.
    for (const counter of [1, 2, 3]) leaveRound(counter, "key", [c], []);
    const [heir, other] = [emptyHost(world, "db4"), emptyHost(world, "db5")];
    await commandsOf(world).recover([[3, heir]], [], [a, b]);
    // A later recovery is shown the old node, and gathers its marks.
    await commandsOf(world).recover([[2, other]], [], [a, heir, c]);
    const marksOn = ({ node }) => node.sequences.get("numbers").marks;
    expect(marksOn(other)).toEqual(expect.arrayContaining(marksOn(c)));

    heir.crash();
    heir.up = true;
    const { assign } = await world.serve([a, other, heir]);
    await world.sleep(10_000);
    expect(heir.node.isFenced()).toBe(false);
    expect(await assign("key")).toBe(1n);
  }));

describe("settling", () => {
  const unsettledOn = (hosts) =>
    hosts
      .filter(({ node }) =>
        [...node.ledgers.get("numbers").scopes.values()].some((s) => !s.proposal?.settled),
      )
      .map(({ address }) => address);

  test("costs a busy scope no statement, and follows its last call within a second", () =>
    told(async ({ hosts, serve, sleep }) => {
      const { assign } = await serve(hosts);
      let settles = 0;
      replace(MemoryNode, "settle", (answer) => (settles++, answer));
      for (let count = 0; count < 50; count++, await sleep(100)) await assign(`k${count}`);
      expect([settles, unsettledOn(hosts).length]).toEqual([0, 3]);
      await sleep(1100);
      expect([settles, unsettledOn(hosts).length]).toEqual([3, 0]);
    }));

  test("is done within 5 s for a server that died, by one that was never asked", () =>
    told(async ({ hosts, serve, sleep, start }) => {
      start();
      const { assign, process } = await serve(hosts);
      await assign("key");
      process.alive = false;
      await sleep(5000);
      expect(unsettledOn(hosts)).toEqual([]);
      let searches = 0;
      replace(MemoryNode, "readScopes", (answer) => (searches++, answer));
      await sleep(30_000);
      expect(searches).toBe(0);
    }));

  test("is tried again at a graceful stop, if it has failed", () =>
    told(async ({ hosts, serve, sleep }) => {
      replace(MemoryNode, "hasUnsettled", () => false);
      const { assign, issuer } = await serve(hosts);
      await assign("key");
      for (const { node } of hosts) node.settle = () => ({ refused: "unfit" });
      await sleep(3000);
      for (const { node } of hosts) delete node.settle;
      await sleep(3000);
      expect(unsettledOn(hosts)).toHaveLength(3);
      await issuer.finish();
      expect(unsettledOn(hosts)).toEqual([]);
    }));

  test("finishes a proposal that only one node has", () =>
    told(async ({ hosts, serve, sleep }) => {
      leaveRound(1, "orphan", hosts, [hosts[2]]);
      const { assign } = await serve(hosts);
      await sleep(15_000);
      expect(unsettledOn(hosts)).toEqual([]);
      expect([await assign("next"), await assign("orphan")]).toEqual([2n, 1n]);
    }));
});

test("a closing loses an unsettled batch in each of its periods, and an import restores its keys", () =>
  told(async (world) => {
    const first = world.start();
    await first.issuer.catalog.create(defineGapless("dated", { dated: { period: "year" } }));
    const rows = ["2025-12-30", "2026-01-02", "2025-12-31"].map((date, at) => ({
      scope: "",
      key: `k${at}`,
      date,
    }));
    const given = await (await first.issuer.numbers("dated")).assign(rows, ASKER);
    await world.sleep(100);
    first.process.alive = false;
    await restoreAll(world);

    const { issuer } = world.start();
    const numbers = await issuer.numbers("dated");
    const list = async (query) =>
      inBrief((await numbers.list({ limit: 10, ...query }, ASKER)).entries);
    expect(await list()).toEqual(["2025-01-01 1-2 lost", "2026-01-01 1 lost"]);
    expect(await list({ lastOnly: true })).toEqual(await list());
    await issuer.catalog.reopen("dated");
    await numbers.assign([{ scope: "", key: "new", date: "2026-05-05" }], ASKER);
    expect(await numbers.import([given[0], given[1]], {}, ASKER)).toMatchObject({ refused: [] });
    expect(await list()).toEqual([
      "2025-01-01 1 k0",
      "2025-01-01 2 lost",
      "2026-01-01 1 k1",
      "2026-01-01 2 new",
    ]);
    expect(await numbers.assign([rows[0]], ASKER)).toMatchObject([
      { number: 1n, date: "2025-12-30", imported: true },
    ]);
  }));

test("an entry gets the day of its call, by the zone and the day's start, and a retry keeps it", () =>
  told(async ({ start, scheduler }) => {
    const { issuer } = start({ skewMs: 0 });
    const dateIn = async (name, options, request, server = issuer) => {
      await issuer.catalog.create(defineGapless(name, options));
      return (
        await (await server.numbers(name)).assign([{ scope: "", key: "k", ...request }], ASKER)
      )[0].date;
    };
    const dayAt = (hours) =>
      new Date(scheduler.wallMs + hours * 3_600_000).toISOString().slice(0, 10);
    expect(await dateIn("utc", {})).toBe(dayAt(0));
    expect(await dateIn("utc", {}, { date: "2020-02-02" })).toBe(dayAt(0));
    expect(await dateIn("given", {}, { date: "2020-02-02" })).toBe("2020-02-02");
    expect(await dateIn("east", { zone: "Pacific/Kiritimati" })).toBe(dayAt(14));
    expect(await dateIn("west", { zone: "Pacific/Pago_Pago" })).toBe(dayAt(-11));
    const dated = { period: "year", zone: "Asia/Seoul", dayStarts: "22:00" };
    expect(await dateIn("late", { dated })).toBe(dayAt(9 - 22));
    expect(await dateIn("fast", {}, {}, start({ skewMs: 366 * 86_400_000 }).issuer)).toBe(dayAt(0));
  }));

test("imports, advances and calls in any mix list as a plain model says, in pages of any size", () =>
  told(async ({ hosts, serve, sleep }) => {
    const { numbers, assign } = await serve(hosts);
    const random = seeded(7);
    /** By scope, for each number from 1, its key or nothing. */
    const books = { a: [], b: [], c: [] };
    const list = async (query) => {
      const entries = [];
      for (let page = {}; !page.entries || page.next; entries.push(...page.entries))
        page = await numbers.list({ ...query, after: page.next }, ASKER);
      return entries;
    };
    for (let step = 0; step < 120; step++, await sleep(random.pick([0, 0, 1500]))) {
      const scope = random.pick(Object.keys(books));
      const book = books[scope];
      const near = () => random.between(1, book.length + 4);
      if (random.chance(0.2))
        expect(await assign(`k${step}`, scope)).toBe(BigInt(book.push(`k${step}`)));
      else if (random.chance(0.25)) {
        book.length += random.between(0, 6);
        await numbers.advance([{ scope, past: BigInt(book.length) }], {}, ASKER);
      } else {
        const places = [...new Set([near(), near(), near()])];
        const keyAt = (n) => (random.chance(0.8) && book[n - 1]) || `i${step}.${n}`;
        const rows = places.map((n) => ({ scope, key: keyAt(n), number: BigInt(n) }));
        const taken = rows.flatMap(({ key }, at) =>
          (book[places[at] - 1] ?? key) === key ? [] : at,
        );
        const { refused, changes } = await numbers.import(rows, {}, ASKER);
        expect(refused.map(({ row }) => row)).toEqual(taken);
        if (taken.length > 0) continue;
        const [before, imported] = [book.length, places.filter((n) => !book[n - 1]).length];
        for (const [at, n] of places.entries()) book[n - 1] = rows[at].key;
        const skipped = BigInt([...book.slice(before)].filter((key) => !key).length);
        expect(changes).toMatchObject([
          { before: BigInt(before), highest: BigInt(book.length), imported, skipped },
        ]);
      }
    }
    const all = await list({ limit: 1000 });
    const keysOf = ({ first, number, key }) =>
      Array(Number(number - first) + 1).fill(key || undefined);
    expect(all.flatMap(keysOf)).toEqual(Object.values(books).flatMap((book) => [...book]));
    expect(all.filter(({ kind }) => kind === "lost")).toEqual([]);
    for (const limit of [1, 2, 7]) expect(await list({ limit })).toEqual(all);
    for (const entry of all)
      expect(await numbers.find({ scope: entry.scope, number: entry.number }, ASKER)).toEqual(
        entry,
      );
    const highest = (await list({ limit: 2, lastOnly: true })).map(({ number }) => Number(number));
    expect(highest).toEqual(Object.values(books).map(({ length }) => length));
  }));

test("a server that answers from another's batch settles it before it stops", () =>
  told(async ({ hosts, serve }) => {
    leaveRound(1, "key", hosts, hosts);
    const { assign, issuer } = await serve(hosts);
    expect(await assign("key")).toBe(1n);
    await issuer.finish();
    const proposals = hosts.map(({ node }) => node.ledgers.get("numbers").scopes.get("").proposal);
    expect(proposals.map(({ settled }) => settled)).toEqual([1, 1, 1]);
  }));
