// A template and its key never change, whoever races or is lost. In virtual time.
import { expect, test } from "vitest";
import { removeNodes } from "../../server/core/commands/remove.js";
import { textOf } from "../../server/core/protocol/records.js";
import { defineAutoIncrement } from "../../server/core/strategies/auto-increment/definition.js";
import { steadily } from "./steady-world.js";

const customers = defineAutoIncrement("customers", {});
const template = "cus_{secret62:11}";
const textsOn = (hosts) => hosts.map(({ node }) => textOf(node.sequences.get("customers")));

/** Makes every merge from the `from`th on fail, on every node. Returns the cure. */
function cutMergesShort(hosts, from) {
  let merges = 0;
  for (const { node } of hosts) {
    node.merge = (request) => {
      if (++merges >= from) throw new Error("connection reset");
      return Object.getPrototypeOf(node).merge.call(node, request);
    };
  }
  return () => hosts.forEach(({ node }) => delete node.merge);
}

test.each(["create", "update"])(
  "of three servers that race to %s, all get one key",
  async (how) => {
    for (let seed = 0; seed < 25; seed++) {
      const story = async (world) => {
        const servers = [await world.start(), await world.start(), await world.start()];
        if (how === "update") await servers[0].catalog.create(customers);
        world.latencyMs = () => world.random.between(1, 20);
        const results = await Promise.all(
          servers.map(async ({ catalog }) => {
            await world.sleep(world.random.between(0, 80));
            return catalog[how](how === "create" ? customers : "customers", { template });
          }),
        );
        const [first, ...others] = [
          ...results.map(({ record }) => textOf(record)),
          ...textsOn(world.hosts),
        ];
        expect(first).toEqual({ template, secret: expect.stringMatching(/^[\da-f]{64}$/) });
        expect(others).toEqual(Array(5).fill(first));
      };
      await steadily(story, { seed });
    }
  },
);

test.each([1, 2, 3, 4, 5, 6])(
  "a key that anyone has seen outlives the first node, if adding it stops at write %i",
  (from) =>
    steadily(async (world) => {
      const [first, ...others] = world.hosts;
      const { catalog } = await world.start();
      await catalog.create(customers);
      const cure = cutMergesShort(world.hosts, from);
      await expect(catalog.update("customers", { template })).rejects.toThrow(/needs every node/);
      const seen = textOf(await catalog.get("customers"));
      expect(seen !== undefined).toBe(from > 4);
      cure();
      if (from === 4) expect(await world.check()).toMatchObject([{ code: "template-unfinished" }]);

      first.crash();
      await world.sleep(8000);
      const context = { ...world.commandContext(), confirm: async () => true };
      await removeNodes({ offsets: [1], force: true }, world.databases(others), context);
      await world.sleep(3000);
      await catalog.update("customers", { template });
      const [text, same] = textsOn(others);
      expect(text).toEqual(seen ?? { template, secret: expect.any(String) });
      expect(same).toEqual(text);
    }),
);

test.each([2, 3, 4, 5, 6])(
  "a creation with --past that stops at write %i starts above it, whoever finishes it",
  (from) =>
    steadily(async (world) => {
      const { catalog, next } = await world.start();
      const cure = cutMergesShort(world.hosts, from);
      await catalog.create(customers, { past: 5000n }).catch(() => {});
      cure();
      await world.sleep(3000);
      await catalog.create(customers);
      expect(await next("customers")).toBeGreaterThan(5000n);
    }),
);
