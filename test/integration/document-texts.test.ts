// Texts with a document's date and with check digits, on a server.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs, ROOT } from "../support/programs.js";
import { tempDirectory } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";
import { optionsOf, VECTORS } from "../vectors/texts.js";

describe.skipIf(!programs.postgres)("on a server", () => {
  let fleet, client, run;
  let made = 0;
  beforeAll(async () => {
    fleet = await Fleet.within([await Postgres.create()], { sequences: [] });
    const server = await fleet.serve();
    client = server.client;
    run = (line, ...more) => ticketd([...line.split(" "), ...more, "--server", server.address]);
  });
  async function create(sequence) {
    const name = `s${++made}`;
    await client.admin.createSequence(optionsOf(name, sequence));
    return name;
  }

  test("the vectors hold", async () => {
    for (const { sequence, call, number, text, date } of VECTORS.texts.filter((v) => !v.call.now)) {
      const name = await create(sequence);
      const got = date
        ? await client.assign(name, { key: "k", ...call })
        : await client.nextText(name);
      expect([got.text, got.date]).toEqual([text, date]);
      const parsed = await client.parseText(name, text, { scope: call.scope });
      expect(parsed.id).toBe(BigInt(number));
      expect(await client.toText(name, parsed)).toBe(text);
    }
    for (const { sequence, call, reason } of VECTORS.refusedCalls) {
      const name = await create(sequence);
      await expect(client.assign(name, { key: "k", ...call })).rejects.toMatchObject({ reason });
      expect((await client.listNumbersPage(name)).entries).toEqual([]);
    }
    for (const { sequence, says } of VECTORS.refusedTemplates)
      await expect(create(sequence)).rejects.toThrow(says);
  });

  test("a yearly series shows each invoice's month, also on a retry, and parse gives it", async () => {
    const name = await create({
      strategy: "gapless",
      dated: "year",
      template: "ACM-{doc_yyyy}{doc_mm}-{n:3}",
    });
    const textOf = async (key, date) => (await client.assign(name, { key, date })).text;
    const texts = [
      await textOf("a", "2026-03-09"),
      await textOf("b", "2026-04-02"),
      await textOf("a", "2026-12-01"),
    ];
    expect(texts).toEqual(["ACM-202603-001", "ACM-202604-002", "ACM-202603-001"]);
    expect((await run(`parse ${name} ACM-202604-002`)).stdout).toBe(
      "2  period=2026-01-01  date=2026-04\n",
    );
  });

  test("the guide's recipes give the texts that it shows", async () => {
    const page = readFileSync(join(ROOT, "docs/text.md"), "utf8");
    const recipes = [
      ...page.matchAll(/^# .*: (\S+?),?(?: .*)?\nticketd (sequence create (\w+).*)/gm),
    ];
    const scopes = { kids: "1234", references: "ACME" };
    expect(recipes).toHaveLength(4);
    for (const [, text, line, name] of recipes) {
      await run(line.replaceAll("'", ""));
      const call = { key: "k", scope: scopes[name], date: "2026-03-09" };
      const got = await (line.includes("gapless")
        ? client.assign(name, call)
        : client.nextText(name));
      expect(got.text).toBe(text);
    }
  });

  test("a sequence that is not dated takes a zone, and its sample and entries have today's date there", async () => {
    // At every moment, one of them has another date than UTC.
    for (const zone of ["Pacific/Kiritimati", "Pacific/Pago_Pago"]) {
      const name = `z${++made}`;
      const line = `sequence create ${name} --strategy gapless --zone ${zone} --template {doc_yyyy}-{doc_mm}-{doc_dd}/{n} --json`;
      const today = () => `${new Date().toLocaleDateString("sv-SE", { timeZone: zone })}/1`;
      const days = [today()];
      const shown = JSON.parse((await run(line, "--dry-run")).stdout);
      await run(line);
      const { text } = await client.assign(name, { key: "k" });
      days.push(today());
      expect(shown.zone).toBe(zone);
      expect(days).toEqual(expect.arrayContaining([shown.sample, text]));
    }
  });

  test("a template that older entries could not fill is not added later", async () => {
    await client.admin.createSequence({ name: "late", gapless: { max: 99n } });
    for (const template of ["{doc_yy}-{n}", "{rf}{scope}{n:2}"])
      await expect(client.admin.updateSequence("late", { template })).rejects.toThrow(
        "cannot be added later",
      );
    await client.admin.updateSequence("late", { template: "{rf}{n}" });
  });

  test("a stored {mm} that never changes keeps its texts and its first command, and equals its digits", async () => {
    const line = "sequence create old --strategy gapless --dated year --template";
    const [stored, digits] = ["ACM-{yyyy}{mm}-{n:3}", "ACM-{yyyy}01-{n:3}"];
    expect((await run(line, stored)).stderr).toContain(
      `write ACM-{yyyy}{doc_mm}-{n:3}. For those digits, write ${digits}`,
    );
    await run(line, digits);
    // As release 0.3.0 stored it.
    const set = "jsonb_set(settings, '{text,template}', to_jsonb($1::text))";
    await sql(
      fleet.urls[0],
      `UPDATE ticketd.changes SET settings = ${set} WHERE sequence = 'old'`,
      [stored],
    );
    const { client: later } = await fleet.serve();
    expect((await later.admin.getSequence("old")).template).toBe(stored);
    expect((await later.assign("old", { key: "k", date: "2026-04-02" })).text).toBe(
      "ACM-202601-001",
    );
    for (const template of [stored, digits])
      expect((await run(line, template)).stderr).toContain("exists already, as asked");
    const file = join(tempDirectory(), "sequences.yml");
    writeFileSync(file, `old: { strategy: gapless, dated: year, template: "${digits}" }\n`);
    expect(await run("sequence apply --check", file)).toMatchObject({ code: 0 });
    expect((await run(line, "ACM-{yyyy}02-{n:3}")).stderr).toContain("never changes");
  });
});
