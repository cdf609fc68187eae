// `sequence apply`, `sequence export` and `dev --sequences`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { DEFINITION_FLAGS } from "../../server/cli/commands/sequence/definition.js";
import { dashed } from "../../server/cli/input/usage.js";
import { connect, Fleet } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { tempDirectory } from "../support/resources.js";
import { ServerProcess, ticketd } from "../support/ticketd.js";

const KEY = "00112233445566778899aabbccddeeff";

function fileOf(content) {
  const directory = tempDirectory();
  writeFileSync(join(directory, "key"), KEY);
  writeFileSync(join(directory, "ids.yml"), content);
  return join(directory, "ids.yml");
}

const EVERYTHING = `
"2026": { strategy: snowflake, preset: sonyflake, workers: "258, 259-300", max-window: 90s }
events: { strategy: snowflake, epoch: 2020-01-01, bits: 41/0/5/7, tick: 2ms, counter-first: no }
orders: { strategy: auto-increment, start: 5, max: int32, headroom: 5000, past: 100 }
customers: { strategy: auto-increment, template: "cus_{secret62:11}", secret-file: key }
old: { strategy: ordered, start: 7, max: js-safe, retired: true }
tickets: { strategy: ordered, dated: day, zone: asia/seoul, digits: 4, template: "#{yy}{mm}{dd}: {n}" }
plain: { strategy: gapless, start: 1000, max: 9999 }
invoices:
  strategy: gapless
  dated: year
  zone: Asia/Kolkata
  year-starts: 04-01
  day-starts: 04:00
  template: "{scope}/{yyyy}-{n:6}{check}"
`;

describe.skipIf(!programs.postgres)("a sequences file", () => {
  let postgres;
  beforeAll(async () => void (postgres = await Postgres.create()));

  async function cluster() {
    const fleet = await Fleet.within([postgres], { sequences: [] });
    const { address, client } = await fleet.serve();
    const cli = (...args) => ticketd(["sequence", ...args, "--server", address]);
    return { client, cli, apply: (content, ...flags) => cli("apply", fileOf(content), ...flags) };
  }

  test("with every strategy and option, goes from one cluster to another", async () => {
    for (const key in DEFINITION_FLAGS) expect(EVERYTHING).toContain(`${dashed(key)}: `);
    const [first, second] = [await cluster(), await cluster()];
    expect(await first.apply(EVERYTHING)).toMatchObject({ code: 0 });
    expect(await first.apply(EVERYTHING, "--check")).toMatchObject({ code: 0, stdout: "" });
    expect(await first.client.next("orders")).toBe(101n);
    await first.client.admin.updateSequence("plain", { max: 99_999n });

    const { stdout: exported } = await first.cli("export");
    expect(exported).toMatch(/^# .*no marks and no secrets, and is no backup/);
    expect(exported).not.toContain(KEY);
    expect(await second.apply(exported, "--check")).toMatchObject({ code: 1 });
    expect(await second.apply(exported)).toMatchObject({ code: 0 });
    expect(await second.apply(exported, "--check")).toMatchObject({ code: 0, stdout: "" });
    const definitions = async ({ client }) =>
      (await client.admin.listSequences({ includeRetired: true })).map((sequence) => ({
        ...sequence,
        ...{ highestMark: 0, floor: 0, ceiling: 0, revision: 0 },
      }));
    expect(await definitions(second)).toEqual(await definitions(first));
  });

  test("is checked whole first, and changes only what it mentions", async () => {
    const { client, apply } = await cluster();
    const autoIncrement = { start: 5n, max: 1_000_000n, headroom: 500n };
    for (const name of ["a", "b", "c"]) await client.admin.createSequence({ name, autoIncrement });
    const good = "new: { strategy: ordered }\na: { strategy: auto-increment, max: int32 }\n";
    const bad =
      "b: { strategy: auto-increment, start: 9 }\nc: { strategy: auto-increment, max: 99 }\n" +
      "d: { strategy: ordered, template: none }";
    const refused = await apply(good + bad);
    expect([refused.code, ...refused.stderr.trim().split("\n").slice(1)]).toEqual([
      1,
      expect.stringMatching(/line 3: "b" cannot change start from 5 to 9.* a new name/),
      expect.stringMatching(/line 4: .*max/),
      expect.stringMatching(/line 5: .*template/),
    ]);
    const plan = "create new: ordered\nupdate a: max from 1000000 to 2147483647\n";
    expect(await apply(good, "--dry-run")).toMatchObject({ code: 0, stdout: plan });
    expect(await apply(good)).toMatchObject({ code: 0, stdout: plan });
    expect(await client.admin.listSequences()).toMatchObject([
      { name: "a", autoIncrement: { ...autoIncrement, max: 2147483647n } },
      ...["b", "c"].map((name) => ({ name, autoIncrement })),
      ...[{ name: "default" }, { name: "new" }],
    ]);
  });
});

test("dev has the file's sequences once it listens, with no admin token", async () => {
  const token = "a-token-of-the-tests-0123456789";
  const file = fileOf("orders: { strategy: auto-increment, start: 1000 }");
  const flags = ["--in-memory", "--sequences", file, "--token", token];
  const server = await ServerProcess.start(["dev", ...flags]);
  expect(await connect(server, { token }).next("orders")).toBe(1000n);
  for (const line of server.log.trim().split("\n")) expect(JSON.parse(line)).toHaveProperty("msg");
});
