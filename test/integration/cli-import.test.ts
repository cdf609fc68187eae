// Moving numbers in, and checking them: `number import`, `advance`, `verify` and `last`.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { DatingPeriod } from "../../client/index.js";
import { awkwardText } from "../support/awkward.js";
import { Fleet, times } from "../support/fleet.js";
import { post } from "../support/http.js";
import { inBrief, ledgerOf } from "../support/numbers.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { launch, run, tempDirectory, until } from "../support/resources.js";
import { ADMIN_TOKEN, BIN, ENV, ticketd } from "../support/ticketd.js";

const dated = { period: DatingPeriod.DATING_PERIOD_YEAR };
const YEARLY = { gapless: { dated }, template: "INV-{yyyy}-{n:6}" };

const envOf = ({ address }) => ({ ...ENV, TICKETD_SERVER: address, TICKETD_TOKEN: ADMIN_TOKEN });

function fileOf(...lines) {
  const path = join(tempDirectory(), "file.csv");
  writeFileSync(path, lines.join("\n"));
  return path;
}

describe.skipIf(!programs.postgres)("on three nodes", () => {
  let [fleet, server, client, sequences] = [undefined, undefined, undefined, 0];
  beforeAll(async () => {
    const host = await Postgres.create();
    fleet = await Fleet.within([host, host, host], { sequences: [] });
    ({ client } = server = await fleet.serve({ restListen: 0 }));
  });

  async function create(definition = { gapless: {} }, options) {
    const name = `s${++sequences}`;
    await client.admin.createSequence({ name, ...definition }, options);
    const cli = (verb, ...args) =>
      ticketd(["number", verb, name, ...args, "--server", server.address]);
    const ok = async (...args) => {
      const result = await cli(...args);
      expect(result.code, result.stderr).toBe(0);
      return result;
    };
    const assign = (key, more) => client.assign(name, { key, ...more });
    return { name, cli, ok, assign, brief: async () => inBrief(await ledgerOf(client, name)) };
  }

  test("an import gives keys their numbers, also within an earlier advance", async () => {
    const { name, cli, ok, assign, brief } = await create(YEARLY);
    const place = ["--scope", "acme", "--date", "2026-06-01"];
    expect((await cli("last", ...place)).code).toBe(1);
    await client.admin.advanceNumbers(name, [{ scope: "acme", past: 1041n, date: "2026-01-01" }]);
    const file = fileOf("scope,key,text,date", "acme,old,INV-2026-001040,2026-03-09");
    expect((await ok("import", "--file", file)).stderr).toMatch(/^Imported 1 of 1 row /);
    expect((await ok("import", "--file", file)).stderr).toMatch(/^Imported 0 of 1 row /);
    expect(await assign("old", { scope: "acme", date: "2026-12-31" })).toMatchObject({
      ...{ number: 1040n, date: "2026-03-09", imported: true },
    });
    await assign("new", { scope: "acme", date: "2026-04-02" });
    expect(await brief()).toEqual(
      ["1-1039 advanced", "1040 old", "1041 advanced", "1042 new"].map(
        (e) => `acme 2026-01-01 ${e}`,
      ),
    );
    expect((await ok("last", ...place)).stdout).toBe("INV-2026-001042\n");
    expect(JSON.parse((await ok("list", "--json")).stdout).slice(1)).toMatchObject([
      { date: "2026-03-09", imported: true },
      { kind: "advanced" },
      { date: "2026-04-02" },
    ]);
  });

  test("a clash late in a long file names both sides and their lines, and nothing changes", async () => {
    const { cli, assign, brief } = await create();
    await assign("taken", { scope: "z" });
    const rows = Array.from({ length: 1500 }, (_, at) => `a,k${at},${at + 1}`);
    for (const [row, message] of [
      ["a,k7,1501", /line 1502: .*"k7" has number 1501, but key "k7" has number 8 in line 9\n/],
      ["a,other,8", /line 1502: .*"other" has number 8, but key "k7" has number 8 in line 9\n/],
      ["z,other,1", /line 1502: (?=.*"other")(?=.*"taken")/],
      ["z,taken,2", /line 1502: (?=.*"taken")(?=.* 1\b)(?=.* 2\b)/],
    ]) {
      expect(await cli("import", "--file", fileOf("scope,key,number", ...rows, row))).toMatchObject(
        {
          code: 1,
          stderr: expect.stringMatching(message),
        },
      );
    }
    expect(await brief()).toEqual(["z 1 taken"]);
  });

  test("an advance beyond the padding needs --yes, and its dry run shows the text", async () => {
    const { cli, ok, brief } = await create(YEARLY);
    const advance = ["advance", "--past", "2026001041", "--date", "2026-05-01"];
    const refusal = { code: 2, stderr: expect.stringMatching(/INV-2026-2026001042.*--yes/s) };
    expect(await cli(...advance)).toMatchObject(refusal);
    expect(await cli(...advance, "--dry-run")).toMatchObject({
      ...refusal,
      stdout: expect.stringMatching(/^- +2026-01-01 +0 +2026001041 .* INV-2026-2026001042$/m),
    });
    expect(await brief()).toEqual([]);
    await ok(...advance, "--yes");
    expect(await brief()).toEqual(["2026-01-01 1-2026001041 advanced"]);
  });

  test("a gap in live books needs --yes, and is judged on the whole list", async () => {
    const { name, cli, ok, assign } = await create();
    await client.admin.advanceNumbers(name, [{ past: 1040n }]);
    await assign("a");
    expect(await cli("advance", "--past", "10410")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/from 1041 to 10410, which leaves a gap of 9,369.*--yes/s),
    });
    await expect(client.admin.advanceNumbers(name, [{ past: 10410n }])).rejects.toThrow(
      /gap of 9,369/,
    );

    const rows = Array.from({ length: 2500 }, (_, at) => ({
      key: `k${at}`,
      number: 3541n - BigInt(at),
    }));
    for (const list of [rows.slice(0, 1), rows.slice(0, -1)]) {
      await expect(client.admin.importNumbers(name, list)).rejects.toThrow(/gap of .*confirm_jump/);
    }
    expect(await client.admin.importNumbers(name, rows)).toMatchObject({ imported: 2500 });
    await ok("advance", "--past", "3600", "--yes");
    expect((await assign("b")).number).toBe(3601n);
  });

  test("a near miss of the ledger's scope is refused", async () => {
    const { cli, assign } = await create();
    await assign("a", { scope: "00123" });
    expect(await cli("advance", "--yes", "--file", fileOf("scope,past", "123,7"))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/line 2: .*near miss of the ledger's "00123"/),
    });
  });

  test.each([
    ["advance", "scope,past"],
    ["import", "scope,key,number"],
  ])("%s opens a sequence that was never used, with only a heading", async (verb, heading) => {
    const { ok, assign } = await create({ gapless: {} }, { past: 0n });
    await ok(verb, "--file", fileOf(heading), "--reopen", "--dry-run");
    await expect(assign("a")).rejects.toMatchObject({ reason: "SEQUENCE_CLOSED" });
    await ok(verb, "--file", fileOf(heading), "--reopen");
    expect((await assign("a")).number).toBe(1n);
  });

  test("verify names each way in which the books differ", async () => {
    const { name, cli, ok } = await create();
    await client.assignBatch(
      name,
      ["a", "b", "c", "d"].map((key) => ({ key })),
    );
    await ok("verify", "--file", fileOf("key,number", "d,4", "a,1", "b,2", "c,3"));
    const file = fileOf("key,number", "a,1", "b,1", "d,4", "x,9");
    const { code, stdout } = await cli("verify", "--file", file, "--json");
    expect([code, JSON.parse(stdout)]).toMatchObject([
      1,
      {
        scopes: [{ scope: "", first: "1", last: "4", assigned: "4", missing: "0" }],
        problems: [
          { code: "used-twice", key: "b", line: 3 },
          { code: "numbered-otherwise", key: "b", message: expect.stringMatching(/gives it 2$/) },
          { code: "no-document", key: "c" },
          { code: "not-in-ledger", key: "x", line: 5 },
        ],
        ok: false,
      },
    ]);
  });

  test("verify exits 1 on an entry that was deleted from every node", async () => {
    const { name, cli, assign } = await create();
    for (const key of ["a", "b", "c", "d", "e"]) await assign(key);
    const entry = `ticketd.entries WHERE sequence = '${name}' AND number = 2`;
    for (const url of fleet.urls)
      await until(async () => (await sql(url, `SELECT FROM ${entry}`)).length);
    await Promise.all(fleet.urls.map((url) => sql(url, `DELETE FROM ${entry}`)));
    expect(await cli("verify")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^- +- +1 +5 +4 +0 +0 +0 +1\n.*number 2 is missing/m),
    });
  });

  test("an import that is cut short at any step, while callers assign, is finished by a second", async () => {
    const rows = ["a", "b"].flatMap((scope) =>
      Array.from({ length: 1100 }, (_, at) => ({ scope, key: `old${at}`, number: BigInt(at + 1) })),
    );
    for (let steps = 1, isCut = true; isCut; steps++) {
      const { name, assign } = await create();
      const cut = new AbortController();
      let [left, over] = [steps, false];
      const fresh = [];
      const caller = async (scope) => {
        while (!over) fresh.push(await assign(randomUUID(), { scope }));
      };
      const callers = [caller("other")];
      const onProgress = (step) => {
        if (step !== "writing") return;
        if (left === steps) callers.push(caller("a"), caller("b"));
        if (--left === 0) cut.abort();
      };
      isCut = await client.admin.importNumbers(name, rows, { signal: cut.signal, onProgress }).then(
        () => false,
        ({ reason }) => expect(reason).toBe("ABORTED") ?? true,
      );
      await client.admin.importNumbers(name, rows);
      over = true;
      await Promise.all(callers);
      const lineOf = ({ scope, number, key }) => `${scope} ${number} ${key}`;
      expect((await ledgerOf(client, name)).map(lineOf).sort()).toEqual(
        [...rows, ...fresh].map(lineOf).sort(),
      );
      expect(isCut || steps > 4).toBeTruthy();
    }
  });

  test("so is a command that is killed", async () => {
    const { name, ok, assign } = await create();
    const rows = Array.from({ length: 10_000 }, (_, at) => `old${at},${at + 1}`);
    const args = ["--file", fileOf("key,number", ...rows)];
    const running = launch(process.execPath, [BIN, "number", "import", name, ...args], {
      env: envOf(server),
    });
    await until(() => client.findNumber(name, { key: "old0" }), 90_000);
    running.child.kill("SIGKILL");
    expect([await running.exited, (await assign("new")).number]).toEqual(["SIGKILL", 10_001n]);
    await ok("import", ...args);
    await ok("verify", "--file", fileOf("key,number", "new,10001", ...rows));
  });

  test("list --csv of any ledger, imported into an empty sequence, lists the same", async () => {
    const scopes = fc.sample(awkwardText, { seed: 30, numRuns: 12 });
    const act = fc.record({
      scope: fc.constantFrom("", ...scopes),
      key: awkwardText,
      date: fc.constantFrom("2025-12-31", "2026-01-01", "2026-03-09"),
      skip: fc.constantFrom(0n, 0n, 1n, 7n),
      how: fc.constantFrom("assign", "assign", "import", "advance"),
    });
    const definitions = [
      [{ gapless: { start: 5n } }, fc.constant(false)],
      [{ gapless: { dated }, template: "={scope}/{doc_yyyy}{doc_mm}-{n:3}" }, fc.constant(true)],
    ];
    for (const [definition, startsClosed] of definitions) {
      const acts = fc.array(act, { minLength: 60 });
      const property = fc.asyncProperty(acts, startsClosed, async (all, closed) => {
        const from = await create(definition, closed ? { past: 0n } : {});
        const flags = { confirmJump: true };
        for (const [at, { scope, key, date, skip, how }] of all.entries()) {
          // What is skipped while it is closed is lost.
          if (at === 10)
            await client.admin.advanceNumbers(from.name, [], { ...flags, reopen: true });
          const place = { scope, date: definition.template && date };
          const last = await client.lastNumber(from.name, place).catch(() => ({ number: 4n }));
          const number = last.number + 1n + skip;
          const doIt = {
            assign: () => from.assign(key, { scope, date }),
            import: () =>
              client.admin.importNumbers(from.name, [{ scope, key, date, number }], flags),
            advance: () =>
              client.admin.advanceNumbers(from.name, [{ ...place, past: number }], flags),
          }[how];
          await doIt().catch(({ reason }) =>
            expect(["KEY_REUSED", "SEQUENCE_CLOSED"]).toContain(reason),
          );
        }
        const to = await create(definition);
        const csv = (await from.ok("list", "--csv")).stdout;
        expect((await to.ok("import", "--file", fileOf(csv))).stderr).toMatch(
          /^Imported (\d+) of \1 rows/,
        );
        const butImported = (text) => text.replace(/,true$/gm, ",").split("\n");
        expect(butImported((await to.ok("list", "--csv")).stdout)).toEqual(butImported(csv));
        const entries = await ledgerOf(client, from.name);
        expect(await client.admin.importNumbers(to.name, await listed(from.name))).toMatchObject({
          imported: 0,
        });
        expect((await ledgerOf(client, to.name)).map(({ scope, key }) => [scope, key])).toEqual(
          entries.map(({ scope, key }) => [scope, key]),
        );
      });
      await fc.assert(property, { seed: 30, numRuns: 2, endOnFailure: true });
    }
  });

  async function listed(name) {
    const entries = [];
    for await (const entry of client.listNumbers(name)) entries.push(entry);
    return entries;
  }

  test("Connect JSON takes 1,000 UUID keys, to assign and to import", async () => {
    const { name } = await create();
    const keys = Array.from({ length: 1000 }, () => randomUUID());
    const call = async (path, json) => {
      const answer = await post(server.restAddress, `/ticketd.v1.${path}`, { json });
      expect(answer.status, answer.text).toBe(200);
      return answer.json;
    };
    const requests = keys.map((key) => ({ sequence: name, scope: "new", key, date: "2026-03-31" }));
    const { results } = await call("NumberService/AssignBatch", { requests });
    expect(results.at(-1).entry).toMatchObject({ number: "1000", date: "2026-03-31" });
    const entries = keys.map((key, at) => ({ scope: "old", key, number: `${at + 1}` }));
    expect(await call("AdminService/ImportNumbers", { name, entries })).toMatchObject({
      imported: 1000,
    });
    expect(await call("NumberService/LastNumber", { sequence: name, scope: "old" })).toMatchObject({
      entry: { number: "1000", key: keys.at(-1), imported: true },
    });
  });

  test("assignBatch numbers a list in its order, and a bad document fails alone", async () => {
    const { name } = await create();
    const documents = await times(2100, () => ({ key: randomUUID() }));
    const outcomes = await client.assignBatch(name, documents.with(5, { key: "" }));
    expect(outcomes.splice(5, 1)).toMatchObject([{ reason: "INVALID_ARGUMENT" }]);
    expect(outcomes.map(({ number }) => Number(number))).toEqual(outcomes.map((_, at) => at + 1));
  });

  test.skipIf(!programs.script)("on a terminal it shows its progress, and asks", async () => {
    const { name, brief } = await create();
    const command = [
      process.execPath,
      BIN,
      "number import",
      name,
      "--file",
      fileOf("key,number", "a,1"),
    ];
    const env = envOf(server);
    const { stdout } = await run("script", ["-qec", command.join(" "), "/dev/null"], {
      env,
      input: "n\n",
    });
    expect(stdout).toMatch(/Rows (read|checked): 1.*Import 1 row into .*nothing has changed/s);
    expect(await brief()).toEqual([]);
  });
});
