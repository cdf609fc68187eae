// A gapless sequence on real nodes, with no fault.
import { beforeAll, describe, expect, test } from "vitest";
import { DatingPeriod } from "../../client/index.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { History, inBrief, ledgerOf } from "../support/numbers.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { seeded } from "../support/random.js";

const reasonOf = (call) => call.then(String, ({ reason }) => reason);

describe.skipIf(!programs.postgres)("a gapless sequence", () => {
  let fleet, clients, client;
  let sequences = 0;
  beforeAll(async () => {
    const postgres = await Postgres.create();
    fleet = await Fleet.within([postgres, postgres, postgres], { sequences: [] });
    clients = await times(3, async () => (await fleet.serve()).client);
    [client] = clients;
  });

  async function create(gapless = {}) {
    const name = `numbers-${++sequences}`;
    await client.admin.createSequence({ name, gapless });
    const assign = async (scope, key, date, through = client) =>
      (await through.assign(name, { scope, key, date })).number;
    const list = async (query) => inBrief(await ledgerOf(client, name, query));
    return { name, assign, list };
  }

  test("counts in each scope, and gives a key its number again on any server", async () => {
    const { assign, list } = await create();
    const numbers = [];
    for (const [scope, key] of ["ax", "ay", "bx", "ax", "az", "bx"]) {
      numbers.push(await assign(scope, key, undefined, clients[numbers.length % 3]));
    }
    expect(numbers).toEqual([1n, 2n, 1n, 1n, 3n, 1n]);
    expect(await times(30, (at) => assign("c", "one", undefined, clients[at % 3]))).toEqual(
      Array(30).fill(1n),
    );
    expect(await list()).toEqual(["a 1 x", "a 2 y", "a 3 z", "b 1 x", "c 1 one"]);
  });

  test("has no gap and keeps its order while three servers race", async () => {
    const { name } = await create();
    const history = new History();
    await times(24, async (caller) => {
      for (let turn = 0; turn < 20; turn++) {
        const assign = (document) => clients[(caller + turn) % 3].assign(name, document);
        await history.call(assign, `scope-${turn % 2}`);
      }
    });
    expect(await history.faults(client, name)).toEqual([]);
    expect(await ledgerOf(client, name)).toHaveLength(24 * 20);
  });

  test("lists every number that was given before the list began, while another server writes", async () => {
    const { name } = await create();
    const history = new History();
    const assign = (document) => clients[1].assign(name, document);
    await history.during(8, assign, ["a", "b"], async () => {
      for (let lists = 0; lists < 15; lists++) {
        const soFar = Object.assign(new History(), { calls: [...history.calls] });
        expect(await soFar.faults(client, name)).toEqual([]);
      }
    });
    expect(history.calls.length).toBeGreaterThan(15);
  });

  test("takes keys and scopes to the letter, and lists them in one order", async () => {
    const { name, assign } = await create();
    const texts = ["", " ", "A", "a", "a ", "e\u0301", "é", "~0041", "'); --\\", "\uff5e", "😀"];
    for (const scope of texts) {
      const numbers = await Promise.all(texts.map((key) => assign(scope, `${key}.`)));
      expect(numbers).toEqual(texts.map((_, at) => BigInt(at + 1)));
    }
    const listed = (await ledgerOf(client, name)).map(({ scope, key }) => [scope, key]);
    expect(listed).toEqual(
      texts.toSorted().flatMap((scope) => texts.map((key) => [scope, `${key}.`])),
    );
  });

  test("numbers a late document in its own period, and a key in only one", async () => {
    const dated = { period: DatingPeriod.DATING_PERIOD_YEAR, yearStarts: "04-01" };
    const { name, assign, list } = await create({ start: 100n, dated });
    expect(await assign("s", "a", "2021-04-01")).toBe(100n);
    expect(await assign("s", "b", "2021-03-31")).toBe(100n);
    expect(await assign("s", "c", "2022-03-31")).toBe(101n);
    expect(await assign("s", "d", "2020-04-01")).toBe(101n);
    expect(await assign("s", "c", "2021-12-24")).toBe(101n);
    expect(await client.assign(name, { scope: "s", key: "c" })).toMatchObject({
      period: "2021-04-01",
    });
    expect(await reasonOf(assign("s", "c", "2022-04-01"))).toBe("KEY_REUSED");
    for (const date of ["1999-12-31", "2000-03-31", "2100-01-01", "2021-02-30"]) {
      expect(await reasonOf(assign("s", "e", date))).toBe("INVALID_ARGUMENT");
    }
    expect(await list({ date: "2021-01-01" })).toEqual([
      "s 2020-04-01 100 b",
      "s 2020-04-01 101 d",
    ]);
    const now = await client.assign(name, { scope: "s", key: "e" });
    expect(now.number).toBe(100n);
    expect(await client.findNumber(name, { scope: "s", number: 100n })).toEqual(now);
  });

  test("advances a scope once, however often it is asked, and records that", async () => {
    const { name, assign, list } = await create({ max: 1000n });
    const advance = async (rows, options) =>
      (await client.admin.advanceNumbers(name, rows, options)).advanced;
    await assign("a", "first");
    const rows = [
      { scope: "a", past: 41n },
      { scope: "b", past: 7n },
      { scope: "c", past: 0n },
    ];
    const confirmJump = true;
    expect(await advance(rows, { dryRun: true, confirmJump })).toBe(2);
    await expect(advance([...rows, { scope: "d", past: 1001n }])).rejects.toThrow(
      /row 4: past must be/,
    );
    await expect(advance([...rows, { scope: "d", past: 990n }])).rejects.toThrow(
      /"a" .* a gap of 40.*"d" .* under a tenth/,
    );
    expect(await list()).toEqual(["a 1 first"]);
    expect([await advance(rows, { confirmJump }), await advance(rows)]).toEqual([2, 0]);
    expect(await assign("a", "next")).toBe(42n);
    expect(await list()).toEqual(["a 1 first", "a 2-41 advanced", "a 42 next", "b 1-7 advanced"]);
    expect(await client.findNumber(name, { scope: "a", number: 9n })).toMatchObject({
      firstNumber: 2n,
      number: 41n,
    });
  });

  test("stops one scope at the maximum, and goes on from there once that is raised", async () => {
    const { name, assign } = await create({ max: 2n });
    const results = await times(3, (at) => reasonOf(assign("full", `k${at}`)));
    expect(results).toEqual(["1", "2", "SEQUENCE_EXHAUSTED"]);
    expect([await assign("other", "k"), await assign("full", "k1")]).toEqual([1n, 2n]);
    await clients[1].admin.updateSequence(name, { max: 3n });
    expect(await assign("full", "k2")).toBe(3n);
  });

  test("can be read but not written once it is retired", async () => {
    const { name, assign, list } = await create();
    await assign("s", "a");
    await clients[1].admin.updateSequence(name, { retired: true });
    expect(await reasonOf(assign("s", "b"))).toBe("SEQUENCE_RETIRED");
    expect(await list()).toEqual(["s 1 a"]);
  });

  test("finds nothing of an unknown scope, and leaves no trace of the search", async () => {
    const { name } = await create();
    for (const query of [{ key: "k" }, { number: 1n }, { number: 0n }]) {
      expect(await reasonOf(client.findNumber(name, { scope: "nobody", ...query }))).toBe(
        "UNKNOWN_NUMBER",
      );
    }
    expect(await sql(fleet.urls[0], "SELECT FROM ticketd.scopes WHERE scope = 'nobody'")).toEqual(
      [],
    );
  });

  test("gives the same list in pages of any size", async () => {
    const { name, assign } = await create({ dated: { period: DatingPeriod.DATING_PERIOD_DAY } });
    const random = seeded(1);
    const dates = ["2026-01-01", "2026-01-02", "2026-01-03"];
    for (let round = 0; round < 12; round++) {
      await times(random.between(1, 12), (at) =>
        assign(`s${random.between(1, random.pick([2, 15]))}`, `${round}.${at}`, random.pick(dates)),
      );
    }
    const whole = await ledgerOf(client, name);
    for (const pageSize of [1, 2, 7]) {
      for (const query of [
        {},
        { scope: "s1" },
        { date: dates[1] },
        { scope: "s2", date: dates[2] },
      ]) {
        const keys = [];
        for (let page; page?.nextPageToken !== "";) {
          page = await client.listNumbersPage(name, {
            ...query,
            pageSize,
            pageToken: page?.nextPageToken,
          });
          expect(page.entries.length).toBeLessThanOrEqual(pageSize);
          keys.push(...page.entries.map(({ key }) => key));
        }
        const { scope, date } = query;
        const wanted = whole.filter(
          (e) => e.scope === (scope ?? e.scope) && e.period === (date ?? e.period),
        );
        expect(keys).toEqual(wanted.map(({ key }) => key));
      }
    }
  });

  test("serves many scopes at once whose last batches are too large for one answer", async () => {
    const { assign } = await create();
    const long = "k".repeat(240);
    for (let scope = 0; scope < 24; scope++)
      await times(200, (at) => assign(`s${scope}`, long + at));
    expect(await times(24, (scope) => assign(`s${scope}`, "one more"))).toEqual(
      Array(24).fill(201n),
    );
  });
});

test("the embedded node gives gapless numbers too", async () => {
  const client = connect(await serve({ inMemory: true }));
  await client.admin.createSequence({ name: "invoices", gapless: {} });
  for (const key of "abac") await client.assign("invoices", { key });
  expect(inBrief(await ledgerOf(client, "invoices"))).toEqual(["1 a", "2 b", "3 c"]);
});
