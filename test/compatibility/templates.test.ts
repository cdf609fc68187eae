// Texts are printed and stored, so whatever template the release before took gives the same ones.
import { expect, test } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { Postgres, sql } from "../support/postgres.js";
import { seeded } from "../support/random.js";
import { Build, current } from "./build.js";
import { PREVIOUS } from "./releases.js";

const released = Build.of(PREVIOUS);
const secret = Buffer.from("2b7e151628aed2a6abf7158809cf4f3c", "hex");
const NUMBERS = ["{n}", "{n:4}", "{base62}", "{base32:6}", "{secret62:11}", "{secret32:13}"];
const OTHERS = "{yyyy} {yy} {mm} {dd} {yyyy_end} {yy_end} {check} {scope} - / 0 RF № é".split(" ");

/** What the codec takes, with numbers to write. */
function randomCase({ pick, chance, between }) {
  const parts = [pick(NUMBERS)];
  for (const part of OTHERS) if (chance(0.35)) parts.splice(between(0, parts.length), 0, part);
  const strategy = pick(["gapless", "gapless", "ordered", "autoIncrement"]);
  const period =
    strategy === "autoIncrement" ? undefined : pick([undefined, "DAY", "MONTH", "YEAR"]);
  const isFiscal = strategy === "gapless" && period === "YEAR" && chance(0.5);
  const dated = period && {
    period: DatingPeriod[`DATING_PERIOD_${period}`],
    zone: "UTC",
    ...(isFiscal && { yearStarts: pick(["04-01", "10-15"]) }),
    ...(strategy === "ordered" && { digits: 6 }),
  };
  const isDatedId = dated && strategy === "ordered";
  const range = isDatedId ? {} : { start: 1n, max: pick([9999n, 2n ** 63n - 1n]) };
  const day = { DAY: 20260309n, MONTH: 202603n, YEAR: 2026n }[period];
  const id = (isDatedId ? day * 10n ** 6n : 0n) + BigInt(between(1, 9999));
  const where = strategy === "gapless" && { scope: "acme 1", period: dated && "2026-03-09" };
  const sequence = { [strategy]: { ...range, ...(dated && { dated }) }, template: parts.join("") };
  return { sequence, id, where: where || {} };
}

/** Those that the release takes, each with its text. */
function casesOfRelease(count) {
  const { createTemplate } = released.require("ticketd/codec");
  const [random, cases] = [seeded(count), []];
  while (cases.length < count) {
    const one = randomCase(random);
    const key = one.sequence.template.includes("{secret") ? { secret } : {};
    try {
      cases.push({
        ...one,
        key,
        text: createTemplate(one.sequence, key).format(one.id, one.where),
      });
    } catch (error) {
      if (error.reason !== "INVALID_DEFINITION") throw error;
    }
  }
  return cases;
}

test("the codec writes and reads 2,000 random templates as the release does", () => {
  const { createTemplate } = current.require("ticketd/codec");
  for (const { sequence, key, id, where, text } of casesOfRelease(2000)) {
    const template = createTemplate(sequence, key);
    expect(template.format(id, where), sequence.template).toBe(text);
    expect(template.parse(text, { scope: where.scope }).id, sequence.template).toBe(id);
  }
});

test("stored ones give the same texts, and their first commands still succeed", async () => {
  const db = ["--db", (await Postgres.create()).url];
  await released.mustRun("init", ...db);
  const before = await released.startServer("serve", ...db);
  // A new template may not have a month that never changes.
  const flags = ["--strategy", "gapless", "--dated", "year", "--template", "ACM-{yyyy}{mm}-{n:3}"];
  const create = (build, name, { address }) =>
    build.run("sequence", "create", name, ...flags, "--server", address);
  expect(await create(released, "acm", before)).toMatchObject({ code: 0 });
  const cases = casesOfRelease(60);
  const old = released.connect(before);
  for (const [at, { sequence, key }] of cases.entries())
    await old.admin.createSequence({ name: `s${at}`, ...sequence }, key);
  await before.kill();

  await current.mustRun("migrate", ...db);
  const server = await current.startServer("serve", ...db);
  const client = current.connect(server);
  for (const [at, { sequence, key, id, where, text }] of cases.entries()) {
    const name = `s${at}`;
    expect((await client.admin.createSequence({ name, ...sequence }, key)).created).toBe(false);
    expect(await client.toText(name, { id, ...where }), sequence.template).toBe(text);
  }
  expect(await create(current, "acm", server)).toMatchObject({ code: 0 });
  expect((await client.assign("acm", { key: "a", date: "2026-04-02" })).text).toBe(
    "ACM-202601-001",
  );
  expect((await create(current, "another", server)).stderr).toContain("{doc_mm}");
});

test("an old server writes no text that it cannot know, and serves on", async () => {
  const postgres = await Postgres.create();
  const create = "CREATE DATABASE latin OWNER ticketd ENCODING 'LATIN1' TEMPLATE template0";
  await sql(postgres.adminUrl, create);
  const db = ["--db", postgres.urlOf("latin")];
  await current.mustRun("init", ...db);
  const { admin } = current.connect(await current.startServer("serve", ...db));
  const templates = { checked: "{n}{luhn}", foreign: "№{n}", latin: "Nº{n}" };
  for (const [name, template] of Object.entries(templates))
    await admin.createSequence({ name, autoIncrement: {}, template });

  const old = released.connect(await released.startServer("serve", ...db));
  for (const name of ["checked", "foreign"]) {
    await expect(old.nextText(name)).rejects.toMatchObject({ reason: "INVALID_DEFINITION" });
    expect(await old.next(name)).toBeGreaterThan(0n);
  }
  expect((await old.nextText("latin")).text).toBe("Nº1");
  expect((await old.admin.getStatus()).ready).toBe(true);
});
