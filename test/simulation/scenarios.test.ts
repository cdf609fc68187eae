// Particular histories on virtual time, for cases that would take minutes or luck on a real clock.
import { describe, expect, test } from "vitest";
import { decodeSnowflake } from "../../client/codec/index.js";
import { isIncreasing } from "../support/ledger.js";
import { scenario } from "./scenario.js";

const FOUR_WORKERS = { time: 41, datacenter: 0, worker: 2, counter: 4 };

describe("Snowflake", () => {
  test(
    "twenty servers that are alike in everything get twenty worker numbers",
    scenario(async ({ start }) => {
      const drawn = await Promise.all(Array.from({ length: 20 }, () => start().ids("default")));
      expect(new Set(drawn.map(([id]) => (id >> 12n) & 1023n)).size).toBe(20);
    }),
  );

  test(
    "a server that wakes past its window does not use the number that another took",
    scenario(async ({ start, create, sleep }) => {
      await create("one", { bits: { ...FOUR_WORKERS, worker: 0 } });
      const [sleeper, successor] = [start(), start()];
      expect(await sleeper.draw("one", 5)).toBeUndefined();
      sleeper.process.pause(15_000);
      await sleep(14_000);
      expect(await successor.draw("one", 5)).toBeUndefined();
      await sleep(1000);
      expect(await sleeper.draw("one", 5)).toMatchObject({ reason: "NO_FREE_WORKER" });
    }),
  );

  test(
    "four worker numbers come back through twenty crashes, and a fifth server says why it has none",
    scenario(async ({ start, create, sleep }) => {
      await create("few", { bits: FOUR_WORKERS });
      for (let crashes = 0; crashes < 20; crashes++, await sleep(3000)) {
        const server = start();
        expect(await server.draw("few", 3)).toBeUndefined();
        server.process.alive = false;
      }
      await sleep(10_000);
      for (let live = 0; live < 4; live++) expect(await start().draw("few", 3)).toBeUndefined();
      const refusal = await start().draw("few", 3);
      expect(refusal).toMatchObject({ code: 14, reason: "NO_FREE_WORKER" });
      expect(refusal.message).toMatch(/running servers hold them/);
    }),
  );

  test(
    "the end of the time bits is warned of, and then OUT_OF_RANGE",
    scenario(async ({ start, create, sleep, scheduler, logs }) => {
      await create("brief", { epochMs: scheduler.wallMs, bits: { ...FOUR_WORKERS, time: 13 } });
      const server = start();
      expect(await server.draw("brief", 3)).toBeUndefined();
      expect(logs.join()).toMatch(/time bits of sequence "brief" run out/);
      await sleep(2 ** 13);
      expect(await server.draw("brief", 1)).toMatchObject({
        code: 11,
        reason: "SEQUENCE_EXHAUSTED",
      });
      expect(await start().draw("brief", 1)).toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
    }),
  );

  test(
    "past a lead of one second requests wait, in a bounded queue",
    scenario(async ({ start, create, scheduler }) => {
      await create("slow", { bits: FOUR_WORKERS });
      const server = start();
      const { definition } = await server.issuer.catalog.get("slow");
      await server.ids("slow");
      const draw = async () => {
        const ids = await server.ids("slow", 1600);
        return decodeSnowflake(ids.at(-1), definition).time - scheduler.wallMs;
      };
      const outcomes = await Promise.allSettled(Array.from({ length: 150 }, draw));
      const leads = outcomes.flatMap(({ value }) => value ?? []);
      // One sequence has four fifths of the hundred places.
      expect(leads.length).toBeGreaterThan(80);
      expect(Math.max(...leads)).toBeLessThanOrEqual(1000);
      expect(outcomes.at(-1).reason).toMatchObject({ code: 8, reason: "TOO_MANY_WAITING" });
    }),
  );

  test(
    "single calls are not held up by a queue of the largest ones",
    scenario(async ({ start, create, scheduler, sleep }) => {
      await create("slow", { bits: FOUR_WORKERS });
      const server = start();
      const bulk = Promise.all(Array.from({ length: 20 }, () => server.ids("slow", 4000)));
      await sleep(500);
      for (let calls = 0; calls < 100; calls++, await sleep(20)) {
        const calledMs = scheduler.nowMs;
        await server.ids("slow");
        expect(scheduler.nowMs).toBe(calledMs);
      }
      expect((await bulk).flat()).toHaveLength(80_000);
    }),
  );
});

describe("reserves", () => {
  test(
    "a refill in the background that races a forced one leaves IDs increasing",
    scenario(async ({ start, create, random }) => {
      await create("orders", {});
      const server = start();
      const answers = [];
      const caller = async () => {
        for (let calls = 0; calls < 8; calls++) {
          answers.push(await server.ids("orders", random.between(1, 2 ** (calls + 8))));
        }
      };
      await Promise.all([caller(), caller(), caller()]);
      expect(isIncreasing(answers.sort((a, b) => (a[0] < b[0] ? -1 : 1)).flat())).toBe(true);
    }),
  );

  test.for(["default", "orders"])(
    "%s: once settled, no call waits, and under one reservation a minute is made",
    (name) =>
      scenario(async ({ start, create, sleep, statements, scheduler }) => {
        await create("orders", {});
        const { issuer } = start();
        await issuer.draw(name, 1000, {});
        const serve = async (minutes) => {
          for (const endMs = scheduler.nowMs + minutes * 60_000; scheduler.nowMs < endMs;) {
            await sleep(500);
            expect(issuer.draw(name, 500, {})).not.toBeInstanceOf(Promise);
          }
        };
        await serve(10);
        statements.length = 0;
        await serve(20);
        expect(statements.length).toBeGreaterThan(0);
        expect(statements.length).toBeLessThanOrEqual(10);
      })(),
  );

  test(
    "sequences that sit idle cost no statements",
    scenario(async ({ start, create, sleep, statements }) => {
      await create("orders", {});
      const server = start({ reserveAheadMs: 20_000 });
      await Promise.all([server.ids("default"), server.ids("orders")]);
      await sleep(21_000);
      statements.length = 0;
      await sleep(600_000);
      expect(statements).toEqual([]);
      expect(await server.ids("default")).toHaveLength(1);
    }),
  );

  test(
    "a settled server rides out two minutes with no node",
    scenario(async ({ start, create, sleep, hosts }) => {
      await create("orders", {});
      const server = start();
      for (let second = 0; second < 900; second++, await sleep(1000)) {
        if (second === 780) hosts.forEach((host) => host.crash());
        for (const name of ["default", "orders"])
          expect(await server.ids(name, 20)).toHaveLength(20);
      }
    }),
  );

  test(
    "a node that was skipped as a witness is sent the marks when it returns",
    scenario(async ({ start, create, sleep, hosts }) => {
      await create("orders", {});
      hosts[1].crash();
      await start().ids("orders");
      const marksOf = ({ node }) => node.sequences.get("orders").marks;
      expect(marksOf(hosts[1])).toEqual([]);
      hosts[1].up = true;
      await sleep(3000);
      expect(marksOf(hosts[1])).toEqual(marksOf(hosts[0]));
    }),
  );

  test(
    "with a node down the ceiling holds, and rises again when the node is back",
    scenario(async ({ start, create, sleep, hosts }) => {
      await create("small", { max: 640_000n });
      hosts[1].crash();
      const server = start();
      let refusal;
      while (!(refusal = await server.draw("small", 100)));
      expect(refusal).toMatchObject({ code: 14, reason: "CEILING_REACHED" });
      expect(hosts[0].node.sequences.get("small").marks).toEqual([{ slot: 1, mark: 9999n }]);
      hosts[1].up = true;
      await sleep(2000);
      expect(await server.draw("small", 100)).toBeUndefined();
    }),
  );
});
