// Gapless rounds with no promise, in virtual time.
import { describe, expect, test, vi } from "vitest";
import { isUnpromised } from "../../server/core/protocol/ledger.js";
import { Streak } from "../../server/core/strategies/gapless/streak.js";
import { ASKER, restoreAll, withLaggard } from "./gapless-histories.js";
import { replace, told } from "./gapless-stories.js";
import { MemoryNode } from "./memory/node.js";

describe("a round that goes on where the last one ended", () => {
  /** Counts the promises that the first node is asked for. */
  const withServer = (story) =>
    told(async (world) => {
      const [{ node }] = world.hosts;
      const promises = vi.spyOn(node, "promise");
      const server = await world.serve(world.hosts);
      for (const key of ["a", "b", "c"]) await server.assign(key);
      await story({ ...world, ...server, promises: promises.mock.calls });
    });

  test("needs no promise", () =>
    withServer(async ({ assign, promises }) => {
      const before = promises.length;
      for (let count = 4n; count <= 20n; count++) expect(await assign(`key ${count}`)).toBe(count);
      expect(promises).toHaveLength(before);
    }));

  test.each(["a", "c"])("gives the retry of key %s its number, and takes none", (key) =>
    withServer(async ({ numbers, list }) => {
      const requests = [key, "d"].map((key) => ({ scope: "", key }));
      expect(await numbers.assign(requests, ASKER)).toMatchObject([
        { key, number: key === "a" ? 1n : 3n, repeated: true },
        { key: "d", number: 4n, repeated: false },
      ]);
      expect(await list()).toBe("1 a, 2 b, 3 c, 4 d");
    }),
  );

  test("knows a retry for one, though another server gave its key the number that it proposed", () =>
    withServer(async ({ hosts, serve, numbers }) => {
      await (await serve(hosts)).assign("d");
      const [retried] = await numbers.assign([{ scope: "", key: "d" }], ASKER);
      expect(retried).toMatchObject({ number: 4n, repeated: true });
    }));

  test("is not sent if the server was stopped while it put it together", () =>
    withServer(async ({ hosts: [{ node }], assign, process, sleep }) => {
      await sleep(200);
      const accepts = vi.spyOn(node, "accept");
      replace(Streak, "take", (next) => ((process.skewMs = 11_000), next));
      expect(await assign("d")).toBe(4n);
      await sleep(200);
      expect(accepts.mock.calls.map(([{ ballot }]) => isUnpromised(ballot))).toEqual([false]);
    }));

  test("leaves no number in the backups of a node that took a retry for a new key", () =>
    told(async (world) => {
      const { server, laggard } = await withLaggard(world);
      laggard.promise = () => ({ refused: "unfit" });
      expect(await server.assign("x")).toBe(1n);
      await server.issuer.finish();
      server.process.alive = false;
      await restoreAll(world);
      expect(await (await world.serve(world.hosts)).list()).toBe("1 x, 2 y, 3 z");
    }));

  test("is seldom tried where two servers take turns", () =>
    withServer(async ({ hosts, serve, assign }) => {
      const other = await serve(hosts);
      const accepts = vi.spyOn(hosts[0].node, "accept");
      for (let count = 0; count < 45; count++) {
        await assign(`ours ${count}`);
        await other.assign(`theirs ${count}`);
      }
      const tried = accepts.mock.calls.filter(([{ ballot }]) => isUnpromised(ballot));
      expect(tried.length).toBeLessThanOrEqual(12);
    }));

  test("leaves no long timer once the server is closed", () =>
    withServer(async ({ issuer, process, assign, sleep }) => {
      const timers = vi.spyOn(process, "after");
      replace(MemoryNode, "accept", (answer) => (issuer.close(new Error("closed")), answer));
      await assign("last");
      await sleep(1000);
      expect(timers.mock.calls.filter(([delayMs]) => delayMs > 10_000)).toEqual([]);
    }));

  test("follows what another server has numbered since", () =>
    withServer(async ({ hosts, serve, assign, list }) => {
      await (await serve(hosts)).assign("other");
      expect([await assign("d"), await assign("other")]).toEqual([5n, 4n]);
      expect(await list()).toBe("1 a, 2 b, 3 c, 4 other, 5 d");
    }));
});
