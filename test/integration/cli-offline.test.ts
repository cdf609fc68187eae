import { describe, expect, test } from "vitest";
import { inspectUuid } from "../../client/codec/index.js";
import { ticketd } from "../support/ticketd.js";

const cli = (line, options) => ticketd(line.split(" "), options);

describe("decode", () => {
  test("reads stdin as people paste it, and goes on past a bad line", async () => {
    const input = '\uFEFF 1541815603606036480,\r\n\r\n12x\r\n"0x1565A11F6217A000"\r\n';
    const { code, stdout, stderr } = await cli("decode --preset Twitter", { input });
    const line =
      "1541815603606036480  time=2022-06-28T16:07:40.105Z  datacenter=11  worker=26  counter=0\n";
    expect([code, stdout]).toEqual([1, line + line]);
    expect(stderr).toMatch(/^error: line 3: "12x" has the character "x"/);
  });

  test("prints IDs as strings in JSON, and knows UUIDs", async () => {
    const { stdout } = await cli(
      "decode --json --preset discord 175928847299117063 000001f5-5e9a-21ea-9e00-0242ac130003",
    );
    expect(JSON.parse(stdout)).toMatchObject([
      { id: "175928847299117063", time: "2016-04-30T11:18:25.796Z", datacenter: 1, counter: 7 },
      { version: 2, domain: "person", localId: 501 },
    ]);
  });

  test("reads a column of a table, in Sonyflake's layout by preset or by flags", async () => {
    const input = "n,order\n1,417244747766169858\n";
    const flags = "--epoch 2014-09-01 --bits 39/0/16/8 --tick 10ms --counter-first";
    const time = new Date(Date.UTC(2014, 8, 1) + 10 * 24869724975).toISOString();
    for (const layout of ["--preset sonyflake", flags]) {
      expect(await cli(`decode --column 2 ${layout}`, { input })).toEqual({
        code: 0,
        stdout: `417244747766169858  time=${time}  datacenter=0  worker=258  counter=0\n`,
        stderr: 'note: line 1: "n order" is skipped as a heading\n',
      });
    }
  });

  test("warns when a spreadsheet has dropped the digits of every ID", async () => {
    const rounded = "1541815603606030000\n1541815603606990000\n";
    expect(await cli("decode", { input: rounded })).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^warning: every ID .*spreadsheet/),
    });
    expect((await cli("decode", { input: `${rounded}1541815603606036480` })).stderr).toBe("");
  });

  test("gives a few of the same error and their count, and still each other one", async () => {
    const input = `5\n${"1.30225E+17\n".repeat(3207)}12x\n`;
    const { code, stderr } = await cli("decode", { input });
    expect([code, ...stderr.trim().split("\n")]).toEqual([
      1,
      ...[2, 3, 4].map((line) => expect.stringMatching(`^error: line ${line}: .*spreadsheet`)),
      expect.stringMatching(/^error: line 3209: "12x"/),
      "error: 3,204 more like these, 3,208 in all",
    ]);
  });

  test("takes a tick of a second, which no sequence may have", async () => {
    const id = String(86_400n << 22n);
    expect((await cli(`decode ${id} --epoch 2020-01-01 --tick 1s`)).stdout).toContain(
      "time=2020-01-02T00:00:00.000Z",
    );
  });

  test("refuses an ID that overflows", async () => {
    const outcome = await cli("decode 18446744073709551616");
    expect(outcome).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/overflows/),
    });
  });
});

describe("uuid", () => {
  // From RFC 9562.
  test.each([
    ["v3", "5df41881-3aed-3515-88a7-2f4a814cf09e"],
    ["V5", "2ed6657d-e927-568b-95e1-2665a8aea6a2"],
  ])("%s of www.example.com", async (version, uuid) => {
    expect((await cli(`uuid ${version} --namespace DNS --name www.example.com`)).stdout).toBe(
      `${uuid}\n`,
    );
  });

  test.each([1, 4, 6, 7])("makes distinct ones of version %i", async (version) => {
    const uuids = (await cli(`uuid v${version} --count 1,000`)).stdout.trim().split("\n");
    expect([new Set(uuids).size, inspectUuid(uuids[0]).version]).toEqual([1000, version]);
  });
});

const DB = "--db postgres://u:hunter2@127.0.0.1:1/x";

test.each([
  ["serve", /no database was given/],
  [`serve ${DB} --datacenter -1`, /whole number from 0/],
  [`serve ${DB} --datacenter 1.5`, /whole number from 0/],
  [`serve ${DB} --reserve-ahead 10`, /with a unit.* 1s to 24h/],
  [`serve ${DB} --tls-cert a.pem`, /both --tls-cert and --tls-key/],
  [`serve ${DB} --token=`, /--token is empty/],
  [`serve ${DB} --tokn=hunter2`, /unknown option/],
  ["init --db mysql://u:hunter2@h/x", /has the form postgres:/],
  ["postgres://u:hunter2@h/x", /unknown command/],
  ["node recover postgres://u:hunter2@h/x", /OFFSET=URL/],
  ["node remove postgres://u:hunter2@h/x", /whole number from 1/],
  ["next --count 0", /from 1 to/],
  ["next Orders", /Did you mean "orders"/],
  ["sequence create s --strategy snowflake --bits 42/5/5/12", /limit is 63/],
  ["sequence create s --strategy snowflake --start 5", /--start does not apply/],
  ["sequence create s --strategy ordered --counter-first", /--counter-first does not apply/],
  ["sequence create s --strategy ordered --zone UTC", /need --dated/],
  ["sequence create s --strategy ordered --dated day --max 9", /do not apply with --dated/],
  ["sequence create s --strategy snowflake --tick 10", /with their unit/],
  ["sequence update s", /say what to change/],
  ["decode 1 --epoch 1420070400", /milliseconds.*in seconds, give 1420070400000/],
  ["init --db postgres://h/ids&password=hunter2", /Put "\?" before/],
  ["next --token-file hunter2", /cannot read the file/],
  ["next --count \u001b[2J", /'\\u001b\[2J' is invalid/],
  ["help sequence craete", /has no command "craete". It has create/],
  ["uuid v5", /needs --namespace and --name/],
])("`%s` is wrong usage, and shows no secret", async (line, message) => {
  const { code, stdout, stderr } = await cli(line);
  expect([code, stdout, stderr]).toEqual([2, "", expect.stringMatching(message)]);
  expect(stderr).not.toContain("hunter2");
});

test.each(["dev", "serve", "init", "next", "sequence create", "status", "node recover"])(
  "the help of `%s` has examples",
  async (command) => {
    const { code, stdout } = await cli(`${command} --help`);
    expect([code, stdout]).toEqual([0, expect.stringContaining(`Examples:\n  ticketd ${command}`)]);
  },
);

test("`help` goes down to a subcommand", async () => {
  expect(await cli("help sequence create")).toEqual(await cli("sequence create --help"));
});
