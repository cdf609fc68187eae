// How much a server holds, who may wait, and blocks that end without a call. In virtual time.
import { expect, test } from "vitest";
import { WaitLimit } from "../../server/core/serving/wait-limit.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { defineSnowflake } from "../../server/core/strategies/snowflake/definition.js";
import { steadily } from "./steady-world.js";

const DEFINITIONS = {
  "auto-increment": () => defineAutoIncrement("ids", {}),
  snowflake: ({ scheduler }) => defineSnowflake("ids", {}, scheduler.wallMs),
};

const uses = Object.keys(DEFINITIONS).flatMap((strategy) =>
  [
    [300, 5],
    [300, 21],
    [300, 70],
    [10, 5],
    [10, 45],
    [0.5, 5],
  ].map((use) => [strategy, ...use]),
);

test.each(uses)("%s, at %f a second for %i s, rides out a minute", (strategy, rate, seconds) =>
  steadily(async (world) => {
    const { catalog, ids, verdict, process } = await world.start();
    await catalog.create(DEFINITIONS[strategy](world));
    const count = Math.ceil(rate / 10);
    const useFor = async (ms) => {
      const endMs = process.monotonicMs() + ms;
      for (; process.monotonicMs() < endMs; await world.sleep((1000 * count) / rate))
        await ids("ids", count);
    };
    await useFor(1000 * seconds);
    for (const host of world.hosts) host.crash();
    await useFor(60_000);
    expect(verdict("ids")).toMatchObject({ state: "blocked", problems: [{ code: "no-node" }] });
  }),
);

test("a server that dies within two seconds has held a worker number for ten", () =>
  steadily(async (world) => {
    const { catalog, next, registry } = await world.start();
    await catalog.create(DEFINITIONS.snowflake(world));
    for (let call = 0; call < 20; call++) await next("ids").then(() => world.sleep(100));
    expect(registry.sequences.get("ids").status().reserveSeconds).toBeLessThan(10);
  }));

test.each([
  ["in use", 0],
  ["out of use", 30_000],
])("a ceiling is warned of, blocks, and clears by itself while the sequence is %s", (_, idleMs) =>
  steadily(async (world) => {
    const { catalog, ids, next, verdict } = await world.start({ reserveAheadMs: 20_000 });
    await catalog.create(defineAutoIncrement("ids", { max: 100_000n, headroom: 3000n }));
    const codes = new Set();
    world.hosts[2].crash();
    while (typeof (await next("ids")) === "bigint") codes.add(verdict("ids").problems[0]?.code);
    expect([...codes]).toEqual([undefined, "ceiling-near", "ceiling-reached"]);
    await expect(ids("ids")).rejects.toThrow("`ticketd node remove 3 --force`");
    await world.sleep(idleMs);
    expect(verdict("ids").state).toBe("blocked");
    world.hosts[2].up = true;
    await world.sleep(12_000);
    expect(verdict("ids")).toMatchObject({ state: "ok", problems: [] });
  }),
);

test("callers that wait for large batches leave room for another sequence", () =>
  steadily(async (world) => {
    const { catalog, ids, next } = await world.start({ maxWaiting: 20 });
    const bits = { time: 41, datacenter: 0, worker: 6, counter: 2 };
    await catalog.create(defineSnowflake("narrow", { bits }, world.scheduler.wallMs));
    await catalog.create(defineAutoIncrement("orders", {}));
    await next("narrow");
    const refused = [];
    for (let call = 0; call < 40; call++) ids("narrow", 4000).catch((error) => refused.push(error));
    await world.sleep(10);
    expect(refused[0].message).toMatch(/16 requests of this sequence are waiting already/);
    expect(typeof (await next("orders"))).toBe("bigint");
  }));

test("no caller takes every place, however many sequences it waits for", async () => {
  const limit = new WaitLimit(100);
  const wait = (shares) => void limit.admit(() => new Promise(() => {}), shares).catch(() => {});
  for (let at = 0; at < 200; at++) wait({ sequence: `s${at}`, caller: "greedy" });
  expect(limit.size).toBe(80);
  for (let at = 0; at < 200; at++) wait({ sequence: "hot", caller: `c${at}` });
  expect(limit.size).toBe(96);
  const quiet = { sequence: "quiet", caller: "quiet" };
  expect(await limit.admit(async () => "served", quiet)).toBe("served");
});
