// The commands for gapless numbers and for texts.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet, times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { tempDirectory } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";

function fileOf(content) {
  const path = join(tempDirectory(), "file");
  writeFileSync(path, content);
  return path;
}

describe.skipIf(!programs.postgres)("on one node", () => {
  let fleet, address, client;
  beforeAll(async () => {
    fleet = await Fleet.within([await Postgres.create()], { sequences: [] });
    ({ address, client } = await fleet.serve());
  });
  const cli = (line) => ticketd([...line.split(" "), "--server", address]);
  const out = async (line) => {
    const { code, stdout, stderr } = await cli(line);
    expect(code, stderr).toBe(0);
    return stdout;
  };

  test("a year from April is created, assigned, found and parsed", async () => {
    const flags = "--dated year --year-starts 04-01 --max 9999 --template {yyyy}-{yy_end}/{n:4}";
    expect(await out(`sequence create inv --strategy gapless ${flags}`)).toMatch(
      /^sample +\d{4}-\d\d\/0001\nlongest +\d{4}-\d\d\/9999\nlongestHas +12 characters$/m,
    );
    const assign = "number assign inv --scope acme --key k1 --date 2027-03-31";
    expect([await out(assign), await out(assign)]).toEqual(["2026-27/0001\n", "2026-27/0001\n"]);
    expect(
      JSON.parse(await out("number find inv --scope acme --number 1 --date 2026-04-01 --json")),
    ).toMatchObject({ scope: "acme", number: "1", key: "k1", text: "2026-27/0001" });
    expect(await out("number find inv --scope acme --key k1")).toMatch(/^acme +2026-04-01 +1 /m);
    expect(await cli("parse inv 2026-27/0001 nonsense")).toEqual({
      code: 1,
      stdout: "1  period=2026-04-01\n",
      stderr: expect.stringMatching(/^error: .*nonsense/),
    });
  });

  test("list gives every entry once, in each form, and a key is no formula", async () => {
    await client.admin.createSequence({ name: "many", gapless: {} });
    expect(JSON.parse(await out("number list many --json"))).toEqual([]);
    await client.assign("many", { scope: "a", key: '=1+1,"x"\u202e' });
    await times(1999, (at) => client.assign("many", { scope: "b", key: `k${at}` }));
    const numbers = [1, ...Array.from({ length: 1999 }, (_, at) => at + 1)].map(String);

    const json = JSON.parse(await out("number list many --json"));
    expect([json[0].key, json.map(({ number }) => number)]).toEqual(['=1+1,"x"\u202e', numbers]);
    const csv = parse(await out("number list many --csv"), { columns: true, bom: true });
    expect([csv[0].key, csv.map(({ number }) => number)]).toEqual([`'=1+1,"x"\u202e`, numbers]);
    const [, ...table] = (await out("number list many")).trim().split("\n");
    expect(table.map((line) => line.split(/ +/)[2])).toEqual(numbers);
    expect(table[0]).toContain("\\u202e");
  });

  test("list --csv keeps each key text, and keys apart, with a mark for Excel", async () => {
    await client.admin.createSequence({ name: "sheet", gapless: {} });
    const keys = ["x;=2+2", "=1+1", "'=1+1", "Müller"];
    await client.assignBatch(
      "sheet",
      keys.map((key) => ({ key })),
    );
    const csv = await out("number list sheet --csv");
    const written = parse(csv, { columns: true, bom: true }).map(({ key }) => key);
    expect([csv[0], ...written]).toEqual(["\uFEFF", "x;'=2+2", "'=1+1", "''=1+1", "Müller"]);
    await out(`number verify sheet --file ${fileOf(csv)}`);
  });

  test("advance --file names a bad row before anything changes, and can be repeated", async () => {
    await client.admin.createSequence({ name: "moved", gapless: { max: 100_000n } });
    const rows = Array.from({ length: 1500 }, (_, at) => `t${at};${at + 1}`);
    const advance = (...more) =>
      cli(
        `number advance moved --file ${fileOf(["Export", "Scope;Past", ...rows, ...more].join("\r\n"))}`,
      );
    expect(await advance("", "late;200000")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^error: --file, line 1504: .*100000/),
    });
    expect(await out("number list moved --json")).toBe("[\n]\n");
    expect((await advance()).stderr).toMatch(/^1,500 of 1,500 rows moved/);
    expect((await client.assign("moved", { scope: "t1499", key: "a" })).number).toBe(1501n);
    expect((await advance()).stderr).toMatch(/^0 of 1,500 rows moved/);
    expect(await out("number list moved --scope t6")).toMatch(/^t6 +- +1-7 .*\(advanced\)/m);
  });

  test("a secret comes from a file, and is shown only when asked for", async () => {
    const key = "00112233445566778899aabbccddeeff";
    const flags = `--template cus_{secret62:11} --secret-file ${fileOf(`${key.toUpperCase()}\r\n`)}`;
    await client.admin.createSequence({ name: "customers", ordered: {} });
    const updated = await cli(`sequence update customers ${flags}`);
    expect([updated.code, JSON.stringify(updated).includes(key)]).toEqual([0, false]);
    expect(await out("sequence show customers --secret")).toBe(`${key}\n`);
    const texts = (await out("next customers --format text --count 1200")).trim().split("\n");
    expect([new Set(texts).size, texts[0]]).toEqual([1200, expect.stringMatching(/^cus_\w{11}$/)]);
    expect(await out(`parse customers ${texts[0]} ${texts[1199]}`)).toBe("1\n1200\n");
    const mistaken = await cli(`sequence update customers --template x --secret-file ${key}`);
    expect([mistaken.code, mistaken.stderr.includes(key)]).toEqual([2, false]);
  });

  test("create takes --past and --dry-run, and names what has changed since", async () => {
    const create = "sequence create legacy --strategy ordered --max 1000 --past 41";
    expect((await cli(`${create} --dry-run`)).stderr).toMatch(/^This would create/);
    await expect(client.admin.getSequence("legacy")).rejects.toThrow(/no sequence/);
    await out(create);
    expect(await client.next("legacy")).toBe(42n);
    await client.admin.updateSequence("legacy", { max: 2000n });
    expect(await cli(create)).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/has changed since: .*max 2000/),
    });
  });

  test.each(["shop.*", "shop.orders"])(
    "a caller that may use %s is told the name that it meant",
    async (pattern) => {
      for (const name of ["shop.orders", "shop2.ordres"]) {
        await client.admin.createSequence({ name, autoIncrement: {} });
      }
      const token = "a-token-of-the-tests-0123456789";
      const server = await fleet.serve({
        callers: { shop: { tokens: [token], sequences: [pattern] } },
      });
      const { stderr } = await ticketd([
        "next",
        "shop.ordres",
        "--token",
        token,
        "--server",
        server.address,
      ]);
      expect(stderr).toMatch(/: did you mean shop\.orders\?\n$/);
    },
  );

  test("a jump to the end needs --yes, in a dry run too", async () => {
    await client.admin.createSequence({ name: "ending", ordered: { max: 1000n } });
    const advance = "sequence advance ending --past 990";
    const [dry, real] = [await cli(`${advance} --dry-run`), await cli(advance)];
    expect([dry.code, real.code, dry.stderr]).toEqual([2, 2, expect.stringContaining("--yes")]);
    expect(real.stderr).toContain(dry.stderr);
    await out(`${advance} --yes`);
    expect(await client.next("ending")).toBe(991n);
  });
});
