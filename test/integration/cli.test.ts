import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { PASSWORD, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { freePort, run, until } from "../support/resources.js";
import { ADMIN_TOKEN, BIN, dbFlags, ENV, ticketd } from "../support/ticketd.js";

/** util-linux's `script` runs a command on a terminal. */
const HAS_SCRIPT = spawnSync("script", ["--version"]).status === 0;

describe.skipIf(!programs.postgres)("the commands", () => {
  let fleet, postgres;
  beforeAll(async () => {
    fleet = await Fleet.start({ servers: 2 });
    [postgres] = fleet.nodes;
  });

  const cli = (line, servers = fleet.servers) => {
    const env = { TICKETD_SERVER: `${servers.map(({ address }) => address).join(", ")},` };
    return ticketd(line.split(" "), { env });
  };
  const json = async (line) => JSON.parse((await cli(`${line} --json`)).stdout);
  const refusal = async (args, code = 1) => {
    const outcome = await ticketd(args);
    expect([outcome.code, outcome.stderr.includes(PASSWORD)]).toEqual([code, false]);
    return outcome.stderr + outcome.stdout;
  };

  test("a sequence created through one server works at once on another", async () => {
    const [first, second] = fleet.servers;
    expect((await cli("next big", [second])).code).toBe(1);
    await cli("sequence create big --strategy Auto_Increment --start 9007199254740993", [first]);
    const { stdout } = await cli("next big --count 2", [second]);
    expect(stdout).toMatch(/^900719925474099[34]\n900719925474099[56]\n$/);
    expect(await json("sequence show big")).toMatchObject({ start: "9007199254740993" });
  });

  test("a mistyped name is answered with the one that was meant", async () => {
    for (const line of ["next ordrs", "sequence show odrers"]) {
      expect((await cli(line)).stderr).toMatch(
        /^error: there is no sequence "\w+": did you mean orders\?\n$/,
      );
    }
    expect((await cli("next nothing-like-it")).stderr).toMatch(/sequence create nothing-like-it/);
  });

  test("explicit flags win over a preset, and decode can look the layout up", async () => {
    const flags = "--preset js-safe --epoch 2025-01-01 --workers 3-4 --max-window 90s";
    expect(await json(`sequence create web --strategy snowflake ${flags}`)).toMatchObject({
      bits: "41/0/5/7",
      epoch: "2025-01-01T00:00:00.000Z",
      maxWindow: "90s",
    });
    const startedMs = Date.now();
    const code = (await cli("next web --format base62")).stdout.trim();
    const [{ time, worker }] = await json(`decode ${code} --format base62 --sequence web`);
    expect([3, 4]).toContain(worker);
    expect(Date.parse(time)).toBeGreaterThanOrEqual(startedMs - 5);
    expect((await cli("sequence list")).stdout).toMatch(/^web +snowflake .* workers=3-4/m);
  });

  test("advance reaches a server that holds lower IDs, and says what it does not recall", async () => {
    const [first, second] = fleet.servers;
    await cli("next orders", [second]);
    const { stderr } = await cli("sequence advance orders --past 5,000,000", [first]);
    expect(stderr).toMatch(/within 10 s.*not recalled/);
    await until(async () => BigInt((await cli("next orders", [second])).stdout) > 5_000_000n);
  });

  test("a dry run of advance prints the jump, and changes nothing", async () => {
    await cli("sequence create dry --strategy auto-increment");
    const before = await json("sequence show dry");
    expect(await cli("sequence advance dry --past 1000000 --dry-run")).toMatchObject({
      code: 0,
      stdout: '"dry" goes from 0 to 1000000: a jump of 1,000,000.\n',
    });
    expect(await json("sequence show dry")).toEqual(before);
    expect((await cli("sequence advance default --past 5 --dry-run")).code).toBe(1);
  });

  test.skipIf(!HAS_SCRIPT)("on a terminal, advance asks unless given --yes", async () => {
    const { admin } = fleet.client;
    await admin.createSequence({ name: "asked", autoIncrement: {} });
    const onTerminal = async (flags, input) => {
      const line = `"$NODE" "$BIN" sequence advance asked ${flags} --server ${fleet.servers[0].address}`;
      const env = { ...ENV, NODE: process.execPath, BIN, TICKETD_TOKEN: ADMIN_TOKEN };
      const { code, stdout } = await run("script", ["-qec", line, "/dev/null"], { env, input });
      return [code, stdout.includes("[y/N]"), (await admin.getSequence("asked")).highestMark];
    };
    expect(await onTerminal("--past 100", "\n")).toEqual([1, true, 0n]);
    expect(await onTerminal("--past 100", " Yes\n")).toEqual([0, true, 100n]);
    expect(await onTerminal("--past 200 --yes", "")).toEqual([0, false, 200n]);
  });

  test("create says when a layout ends, and warns of one worker number", async () => {
    const { stdout, stderr } = await cli(
      "sequence create lone --strategy snowflake --bits 41/0/0/12",
    );
    expect(stdout).toMatch(/layout ends on 2095-09-07/);
    expect(stderr).toMatch(/^warning: .* one worker number/m);
  });

  test("create refuses an epoch in seconds, and takes 0", async () => {
    const create = (epoch) =>
      cli(`sequence create old --strategy snowflake --preset mastodon --epoch ${epoch}`);
    expect(await create(1420070400)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/in seconds/),
    });
    expect(await create(0)).toMatchObject({ code: 0, stderr: 'Created sequence "old".\n' });
  });

  test("--cluster-id keeps a command to the cluster that status shows", async () => {
    const [, clusterId] = /cluster (\S+)\)/.exec((await cli("status")).stdout);
    expect((await cli(`next --cluster-id ${clusterId}`)).code).toBe(0);
    expect(await cli(`next --cluster-id ${randomUUID()} --timeout 2s`)).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining(clusterId),
    });
  });

  test("status shows each server, and fails if one is down", async () => {
    expect(await json("status")).toMatchObject(
      fleet.servers.map(() => ({ ready: true, nodes: [{ state: "up" }, { state: "up" }] })),
    );
    const { code, stdout } = await cli("status", [
      fleet.servers[0],
      { address: `127.0.0.1:${await freePort()}` },
    ]);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/: ready.*\/ids +2 +up.*: DOWN/s)]);
  });

  test("init and migrate can be run again, with the URLs in a variable", async () => {
    const env = { TICKETD_DB: ` ${fleet.urls.join("\r\n")}\n` };
    expect((await ticketd(["init"], { env })).stderr).toMatch(/^Found cluster/);
    expect((await ticketd(["migrate"], { env })).stderr).toMatch(/version 4 already/);
    const { nodes } = JSON.parse(await fleet.command("node", "list", "--json"));
    expect(nodes).toMatchObject([1, 2].map((offset) => ({ offset, state: "active" })));
  });

  test("init refuses one database under two URLs", async () => {
    const url = await postgres.createDatabase();
    const alias = url.replace("127.0.0.1", "localhost");
    expect(await refusal(["init", ...dbFlags([url, alias])])).toMatch(/reach the same database/);
    expect(await sql(url, "SELECT FROM pg_namespace WHERE nspname = 'ticketd'")).toEqual([]);
  });

  test("init and serve refuse a node of another cluster", async () => {
    const other = await postgres.createDatabase();
    await ticketd(["init", "--db", other]);
    const mixed = dbFlags([fleet.urls[0], other]);
    expect(await refusal(["init", ...mixed])).toMatch(/another cluster/);
    expect(await refusal(["serve", "--listen", "0", ...mixed])).toMatch(/another cluster/);
    expect(await refusal(["check", ...mixed])).toMatch(/another cluster.*offset 2/s);
  });

  test("init refuses an empty database in a known node's place", async () => {
    const urls = [fleet.urls[0], await postgres.createDatabase()];
    expect(await refusal(["init", ...dbFlags(urls)])).toMatch(/is empty.*node recover 2=URL/);
  });

  test("add refuses a database that is a node", async () => {
    expect(await refusal(["node", "add", fleet.urls[0], ...dbFlags(fleet.urls)])).toMatch(
      /offset 1/,
    );
  });

  test("serve refuses a datacenter that no layout has, an empty database and a wrong password", async () => {
    const serve = (url, ...args) => ["serve", "--listen", "0", "--db", url, ...args];
    expect(await refusal(serve(fleet.urls[0], "--datacenter", "32"), 2)).toMatch(/from 0 to 31/);
    expect(await refusal(serve(await postgres.createDatabase()))).toMatch(/ticketd init/);
    expect(await refusal(serve(fleet.urls[0].replace("@", "x@")))).toMatch(/authentication failed/);
  });

  test("a server takes only the worker numbers of its datacenter", async () => {
    const server = await fleet.addServer([], { env: { TICKETD_DATACENTER: "7" } });
    const id = (await cli("next", [server])).stdout.trim();
    expect(await json(`decode ${id}`)).toMatchObject([{ datacenter: 7 }]);
  });
});
