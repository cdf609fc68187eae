// `node recover` and `node remove`, as a person runs them.
import { spawnSync } from "node:child_process";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { contentsOf, fence, nodeRow } from "../support/nodes.js";
import { Postgres } from "../support/postgres.js";
import { run } from "../support/resources.js";
import { BIN, ENV, ticketd } from "../support/ticketd.js";

const HAS_SCRIPT = spawnSync("script", ["--version"]).status === 0;

let postgres, urls;
beforeAll(async () => void (postgres = await Postgres.create()));
beforeEach(async () => {
  ({ urls } = await Fleet.within([postgres, postgres], { sequences: [] }));
  await withClient(async (client) => {
    await client.admin.createSequence({ name: "orders", autoIncrement: { headroom: 1_000_000n } });
    await client.nextBatch("orders", 100);
  });
});

async function withClient(work) {
  const server = await serve({ db: urls });
  return work(connect(server)).finally(() => server.close());
}

const highestMark = () =>
  withClient(async ({ admin }) => (await admin.getSequence("orders")).highestMark);
const cli = (line) => ticketd(line.split(" "), { env: { TICKETD_DB: urls.join(" ") } });

async function mustRunCli(line) {
  const { code, stdout, stderr } = await cli(line);
  expect(code, stderr).toBe(0);
  return stdout;
}

/** Resolves to the plan, and to the jump that it names. */
async function dryRun(line, databases = urls) {
  const before = await Promise.all(databases.map(contentsOf));
  const plan = await mustRunCli(`${line} --dry-run`);
  expect(await Promise.all(databases.map(contentsOf))).toEqual(before);
  const [by, from, to] =
    /"orders" jumps by (\d+), from (\d+) to (\d+)/.exec(plan)?.slice(1).map(BigInt) ?? [];
  return { plan, by, from, to };
}

test.each([
  ["one node in place", [1], "2"],
  ["both nodes in place", [0, 1], "1 2"],
  ["both nodes, past a value", [0, 1], "1 2 --past orders=5000000"],
])("a dry run of recovering %s prints the jump that then happens", async (_, fenced, args) => {
  const before = await highestMark();
  for (const at of fenced) await fence(urls[at]);
  const { by, from, to } = await dryRun(`node recover ${args}`);
  expect([from, by]).toEqual([before, to - before]);
  await mustRunCli(`node recover ${args}`);
  expect(await highestMark()).toBe(to);
  expect(await withClient((client) => client.next("orders"))).toBeGreaterThan(to);
});

test("a dry run leaves an empty database empty", async () => {
  const empty = await postgres.createDatabase();
  const { to } = await dryRun(`node recover 2=${empty}`, [...urls, empty]);
  await mustRunCli(`node recover 2=${empty}`);
  urls[1] = empty;
  expect(await highestMark()).toBe(to);
});

test("a dry run of remove tells an ordinary removal from a forced one, whose jump comes later", async () => {
  expect(await dryRun("node remove 2")).toEqual({
    plan: expect.stringContaining("vacate offset 2"),
  });
  const { to } = await dryRun("node remove 2 --force");
  await mustRunCli("node remove 2 --force");
  urls.pop();
  const empty = await postgres.createDatabase();
  await mustRunCli(`node add ${empty}`);
  urls.push(empty);
  expect(await highestMark()).toBe(to);
});

test("a recovery in place names a database that does not answer, and says when trust ends", async () => {
  await mustRunCli("node trust 2");
  const typo = `--db ${urls[0]} --db ${postgres.urlOf("missing")}`;
  expect((await cli(`node recover 2 ${typo}`)).stderr).toContain("missing does not answer");
  expect((await cli("node recover 2")).stderr).toMatch(/no longer trusted.*ticketd node trust 2/);
});

test.skipIf(!HAS_SCRIPT)("on a terminal, a costly step asks unless given --yes", async () => {
  const onTerminal = async (args, input = "") => {
    const env = { ...ENV, NODE: process.execPath, BIN, TICKETD_DB: urls.join(" ") };
    const versionNow = async () => (await nodeRow(urls[0])).membership.version;
    const before = await versionNow();
    const line = `"$NODE" "$BIN" node ${args}`;
    const { code, stdout } = await run("script", ["-qec", line, "/dev/null"], { env, input });
    return {
      code,
      asked: /jumps by.*\[y\/N\]/s.test(stdout),
      changed: (await versionNow()) > before,
    };
  };
  expect(await onTerminal("recover 2", "\n")).toEqual({ code: 1, asked: true, changed: false });
  expect(await onTerminal("remove 2 --force", "n\n")).toEqual({
    code: 1,
    asked: true,
    changed: false,
  });
  expect(await onTerminal("recover 2", "y\n")).toEqual({ code: 0, asked: true, changed: true });
  expect(await onTerminal("recover 2 --yes")).toEqual({ code: 0, asked: false, changed: true });
  expect(await onTerminal("remove 2")).toEqual({ code: 0, asked: false, changed: true });
});
