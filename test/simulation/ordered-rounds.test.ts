// Ordered sequences under load, wrong clocks and late statements, in virtual time.
import { expect, test } from "vitest";
import { blankRecord } from "../../server/core/protocol/records.js";
import { markIn } from "./memory/base.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { combineForCopying } from "../../server/core/strategies/clock-marks.js";
import { defineOrdered } from "../../server/core/strategies/ordered/definition.js";
import { times } from "../support/fleet.js";
import { steadily } from "./steady-world.js";

const YEAR_MS = 365 * 86_400_000;
const yearly = defineOrdered("invoices", { dated: { period: "year", digits: 4 } });
const marksOn = (hosts, name = "invoices") => hosts.map(({ node }) => node.markOf(name, 0));

function raiseMark({ node }, name, mark) {
  const sequences = [{ ...node.sequences.get(name), marks: [{ slot: 0, mark }] }];
  node.merge({ membership: node.row.membership, sequences });
}

test("a cache is refused an ordered sequence, at no cost", () =>
  steadily(async (world) => {
    const { catalog, next } = await world.start();
    await catalog.create(defineOrdered("invoices", {}));
    expect(await next("invoices", { forCache: true })).toBe("WRONG_STRATEGY");
    expect(await next("invoices")).toBe(1n);
  }));

test("no number is spent on a caller that leaves while it waits for its turn", () =>
  steadily(async (world) => {
    const { catalog, next } = await world.start();
    const names = ["a", "b", "c", "d", "invoices"];
    for (const name of names) await catalog.create(defineOrdered(name, {}));
    for (const name of names) await next(name);
    for (const host of world.hosts) host.writeDelayMs = 500;
    const waiter = { cancelled: false };
    const calls = names.map((name) => next(name, name === "invoices" ? waiter : {}));
    await world.sleep(100);
    waiter.cancelled = true;
    expect(await Promise.all(calls)).toEqual([2n, 2n, 2n, 2n, "ABORTED"]);
    expect(await next("invoices")).toBe(2n);
  }));

test("a statement that reaches a node after a copy of its mark skips nothing", () =>
  steadily(async (world) => {
    const [a, , c] = world.hosts;
    const { catalog, next } = await world.start();
    await catalog.create(defineOrdered("invoices", {}));
    c.writeDelayMs = 100;
    const ids = [];
    for (let round = 0; round < 3; round++) {
      ids.push(await next("invoices"));
      raiseMark(c, "invoices", a.node.markOf("invoices", 0));
      await world.sleep(200);
    }
    expect(ids).toEqual([1n, 2n, 3n]);
  }));

test("a slow node that has missed rounds is brought to the mark, and no further", () =>
  steadily(async (world) => {
    const { catalog, next } = await world.start();
    await catalog.create(defineOrdered("invoices", {}));
    world.hosts[2].writeDelayMs = 200;
    for (let count = 0; count < 10; count++) await next("invoices");
    await world.sleep(1000);
    expect(marksOn(world.hosts)).toEqual([10n, 10n, 10n]);
  }));

test("servers that take turns skip nothing", () =>
  steadily(async (world) => {
    const servers = [await world.start(), await world.start()];
    await servers[0].catalog.create(defineOrdered("invoices", {}));
    for (let id = 1n; id <= 60n; id++) {
      expect(await servers[Number(id / 15n) % 2].next("invoices")).toBe(id);
      await world.sleep(10);
    }
  }));

test("of more sequences than the nodes can serve, the excess is refused and the rest served", () =>
  steadily(async (world) => {
    const { catalog, next, process } = await world.start();
    const names = Array.from({ length: 400 }, (_, at) => `s${at}`);
    await catalog.create(defineAutoIncrement("orders", {}));
    for (const name of names) await catalog.create(defineOrdered(name, {}));
    for (const name of names) await next(name);
    world.latencyMs = () => 30;
    await world.sleep(3000);
    const endMs = process.monotonicMs() + 10_000;
    const seen = { served: 0, refused: 0, longestMs: 0 };
    const callers = names.map(async (name) => {
      for (let last = 1n; process.monotonicMs() < endMs; await world.sleep(500)) {
        const calledMs = process.monotonicMs();
        const got = await next(name);
        seen.longestMs = Math.max(seen.longestMs, process.monotonicMs() - calledMs);
        expect([last + 1n, "TOO_MANY_WAITING"]).toContain(got);
        if (got === "TOO_MANY_WAITING") seen.refused++;
        else [last, seen.served] = [got, seen.served + 1];
      }
    });
    await world.sleep(2000);
    expect(await times(5, () => next("orders"))).toHaveLength(5);
    expect(typeof (await next("orders"))).toBe("bigint");
    await Promise.all(callers);
    // Four rounds at once, each of 60 ms.
    expect(seen.served).toBeGreaterThan((4 * 10_000) / 60);
    expect(seen.refused).toBeGreaterThan(0);
    expect(seen.longestMs).toBeLessThan(4500);
  }));

test("a host whose server and node are a year fast spends and advances nothing", () =>
  steadily(async (world) => {
    const sound = await world.start();
    await sound.catalog.create(yearly);
    expect(await sound.next("invoices")).toBe(20260001n);
    world.hosts[1].process.skewMs = YEAR_MS;
    const fast = await world.start({ skewMs: YEAR_MS });
    expect(await fast.next("invoices")).toBe("CLOCK_OUT_OF_LINE");
    expect(fast.verdict("invoices").problems[0].code).toBe("clocks-disagree");
    await expect(fast.catalog.advance("invoices", 20270005n)).rejects.toThrow(/clocks disagree/);
    expect(marksOn(world.hosts)).toEqual([20260001n, 20260001n, 20260001n]);
    expect(await sound.next("invoices")).toBe(20260002n);
  }));

test("check reports a mark beyond the clocks, and that it blocks once another node is away", () =>
  steadily(async (world) => {
    const { catalog, next, verdict } = await world.start();
    await catalog.create(yearly);
    raiseMark(world.hosts[1], "invoices", 20270001n);
    expect(await world.check()).toMatchObject([{ code: "mark-beyond-clocks", offset: 2 }]);
    expect(await next("invoices")).toBe(20260001n);
    world.hosts[2].crash();
    expect(await next("invoices")).toBe("CLOCK_OUT_OF_LINE");
    const blocked = [{ code: "majority-beyond-clocks", offsets: [2] }];
    expect(verdict("invoices").problems).toMatchObject(blocked);
    expect(await world.check()).toMatchObject(blocked);
  }));

const [NOW, NEXT] = [20260007n, 20270001n];
test.each([
  ["one node of three holds it", 3, [NOW, NOW], [NEXT], NOW],
  ["a sound node holds it", 3, [NOW, NEXT, NOW], [], NOW],
  ["one holds it, and another is silent", 3, [NOW], [NEXT], NEXT],
  ["two of three hold it", 3, [NOW, NEXT], [NEXT], NEXT],
  ["one of two holds it", 2, [NOW], [NEXT], NOW],
  ["the only node holds it", 1, [NEXT], [], NEXT],
])("what is copied of a mark beyond the clocks if %s", (_, seats, sound, others, copied) => {
  const listOf = (mark) => [{ ...blankRecord(yearly), serving: true, marks: [{ slot: 0, mark }] }];
  const lists = { seated: sound.map(listOf), lists: [...sound, ...others].map(listOf) };
  const records = combineForCopying(lists, { seats }, Date.UTC(2026, 5, 1));
  expect(markIn(records.get("invoices"), 0)).toBe(copied);
});
