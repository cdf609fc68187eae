import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createObfuscator, createTemplate, previewTemplate } from "../../client/codec/index.js";
import { checkTemplate } from "../../client/codec/template/template.js";
import { periodOn } from "../../client/common/calendar.js";
import { MAX_ID } from "../../client/common/limits.js";
import { DatingPeriod } from "../../proto/index.js";
import { ROOT } from "../support/programs.js";

const secret = "2b7e151628aed2a6abf7158809cf4f3c";
const APRIL = { period: "year", yearStarts: "04-01" };
const gapless = (template, more) => ({ strategy: "gapless", template, ...more });
const counting = (template, more) => ({ strategy: "auto-increment", template, ...more });

function failureOf(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
}

test("every test vector of the docs holds, and every token is listed", () => {
  const page = readFileSync(join(ROOT, "docs/text.md"), "utf8");
  const vectors = page.slice(page.indexOf("## Test vectors"));
  const rows = vectors.match(/^\| `.*/gm).map((row) => row.split(/[ `]*\|[ `]*/).slice(1));
  for (const [source, dating, date, scope, number, text] of rows) {
    const [period, yearStarts] = dating.split(" from ");
    const [id, dated] = [BigInt(number), period ? { period, yearStarts } : undefined];
    const template = createTemplate(gapless(source, { max: id, dated }), { secret });
    expect(template.format(id, { scope, date })).toBe(text);
    expect(template.parse(text, { scope }).id).toBe(id);
  }
  const { message } = failureOf(() => checkTemplate(gapless("{what}")));
  const tokens = message.split("Those are ")[1].match(/\w+/g);
  expect(tokens).toHaveLength(20);
  expect(rows).toHaveLength(13);
  for (const token of tokens) expect(page).toMatch(new RegExp(`\\{${token}[:}]`));
});

describe("random templates, sequences and IDs", () => {
  const ALPHABETS = {
    n: "0123456789",
    32: "0123456789ABCDEFGHJKMNPQRSTVWXYZ",
    62: "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
  };
  // Literals and scopes are made of what could be taken for a part of something else.
  const confusing = (limits) => fc.string({ unit: fc.constantFrom(..."01-- OLa.$é😀"), ...limits });
  const number = fc
    .tuple(fc.constantFrom("n", "base62", "base32", "secret62", "secret32"), fc.nat(14))
    .map(([name, width]) => (width < 2 ? `{${name}}` : `{${name}:${width}}`));
  const dating = fc.constantFrom(
    undefined,
    undefined,
    ...["day", "month", "year"].map((period) => ({ period })),
    APRIL,
    { period: "year", yearStarts: "12-31" },
  );
  const strategies = fc.constantFrom(
    "gapless",
    "gapless",
    "ordered",
    "auto-increment",
    "snowflake",
  );
  const sequences = fc.tuple(strategies, dating).chain(([strategy, anyDating]) => {
    const dated = {
      gapless: anyDating,
      ordered: anyDating && { period: anyDating.period, digits: 3 },
    }[strategy];
    const dates = ["{yyyy}", "{yy}", "{yyyy_end}", "{yy_end}", "{mm}", "{dd}"];
    const parts = fc.tuple(
      number,
      fc.subarray(["{check}", ...(strategy === "gapless" ? ["{scope}"] : [])]),
      fc.subarray(dated ? dates : []),
      fc.array(confusing({ minLength: 1, maxLength: 2 }), { maxLength: 3 }),
    );
    return fc.record({
      strategy: fc.constant(strategy),
      dated: fc.constant(dated),
      start: fc.constantFrom(0n, 1n, 10n),
      max: fc.constantFrom(11n, 99n, 1023n, 3843n, 10n ** 6n, MAX_ID),
      template: parts
        .chain((all) => fc.shuffledSubarray(all.flat(), { minLength: all.flat().length }))
        .map((all) => all.join("")),
    });
  });
  const accepted = sequences.filter((sequence) => !failureOf(() => checkTemplate(sequence)));
  const days = fc
    .date({ min: new Date("2000-12-31"), max: new Date("2099-12-31"), noInvalidDate: true })
    .map((date) => date.toISOString().slice(0, 10));

  /** What `parse` must give, by the servers' own calendar. */
  function valuesOf({ strategy, dated, start, max }) {
    const datedId = strategy === "ordered" && dated;
    const range = datedId ? [1n, 999n] : strategy === "snowflake" ? [0n, MAX_ID] : [start, max];
    const scopes = strategy === "gapless" ? confusing({ maxLength: 3 }) : fc.constant("");
    return fc.tuple(fc.bigInt(...range), scopes, days).map(([value, scope, day]) => {
      const period = dated && periodOn({ ...dated, zone: "UTC" }, day);
      const id = datedId ? BigInt(period.date) * 1000n + value : value;
      return { id, scope, period: period?.firstDay, day: dated && day };
    });
  }
  const cases = (ofSequences, count) =>
    ofSequences.chain((sequence) =>
      fc.tuple(fc.constant(sequence), fc.array(valuesOf(sequence), { minLength: count })),
    );

  test("parsing undoes formatting, and no text stands for two IDs of a scope", () => {
    const property = fc.property(cases(accepted, 4), ([sequence, values]) => {
      const template = createTemplate(sequence, { secret });
      const { longest, hasScope } = previewTemplate(sequence);
      const seen = new Map();
      for (const { day, ...value } of values) {
        const { id, scope } = value;
        const text = template.format(id, { scope, period: day });
        expect(template.parse(text, hasScope ? {} : { scope })).toEqual(value);
        expect(template.parse(text, { scope })).toEqual(value);
        expect(text.length - (hasScope ? scope.length : 0)).toBeLessThanOrEqual(longest.length);
        const key = hasScope ? text : `${scope}\n${text}`;
        expect(seen.get(key) ?? value).toEqual(value);
        seen.set(key, value);
      }
    });
    fc.assert(property, { numRuns: 1000 });
  });

  test("a changed text is refused, or is the text of what it parses as", () => {
    const edit = fc.tuple(fc.nat(), fc.nat(1), fc.constantFrom("", ..."0129Z-"));
    const folded = (text) => text.trim().toUpperCase().replaceAll("O", "0").replace(/[IL]/g, "1");
    const property = fc.property(cases(accepted, 1), edit, ([sequence, [value]], change) => {
      const template = createTemplate(sequence, { secret });
      const [place, removed, added] = change;
      const characters = [...template.format(value.id, value)];
      const changed = characters.toSpliced(place % characters.length, removed, added).join("");
      let parsed;
      const failure = failureOf(() => (parsed = template.parse(changed)));
      if (failure) expect(failure.reason).toBe("INVALID_ID");
      // It would throw for an ID outside the range.
      else expect(folded(template.format(parsed.id, parsed))).toBe(folded(changed));
    });
    fc.assert(property, { numRuns: 1000 });
  });

  test("with {check}, every change of one character of the number is refused", () => {
    const property = fc.property(
      number,
      fc.bigInt(0n, 1023n),
      fc.bigInt(0n, MAX_ID),
      (token, small, large) => {
        const isNarrow = /secret.*:/.test(token);
        const sequence = counting(`${token}{check}`, { start: 0n, max: isNarrow ? 1023n : MAX_ID });
        const template = createTemplate(sequence, { secret });
        const text = template.format(isNarrow ? small : large);
        const others = [...text].flatMap((own, at) =>
          [...ALPHABETS[/32|62|n/.exec(token)[0]].replace(own, "")].map(
            (other) => text.slice(0, at) + other + text.slice(at + 1),
          ),
        );
        const isNoticed = (typo) =>
          failureOf(() => template.parse(typo))?.message.includes("check character");
        expect(others.filter((typo) => !isNoticed(typo))).toEqual([]);
      },
    );
    fc.assert(property, { numRuns: 60 });
  });
});

test.each([
  [counting(""), "it has no number"],
  [counting("{n}-{base32}"), "character 5: {base32} is a second number"],
  [counting("{n}{check}{check}"), "character 11: {check} is a second check"],
  [counting("😀-{n"), 'character 3: this "{" has no "}"'],
  [counting("n}"), 'character 2: this "}" has no "{"'],
  [counting("{YYYY}{n}"), "character 1: {YYYY} is not a token. Did you mean {yyyy}?"],
  [counting("{constructor}"), "is not a token. Those are {n} {base62}"],
  [counting("{n:0}"), "{n:0} needs a width from 1 to 32"],
  [counting("{n:6:7}"), "needs a width"],
  [counting("{secret62:1}"), "needs a width from 2 to 32"],
  [counting("{n}{check:2}"), "character 4: {check:2} takes no width"],
  [counting("{n} "), "character 4: a text cannot start or end with a space"],
  [counting("A\u200b{n}"), "character 2: that is a control character"],
  [counting(`${"x".repeat(126)}{n}`), "it has 129 characters, and the limit is 128"],
  [counting("{yy}{n}"), "character 1: {yy} shows a period, and the sequence is not dated"],
  [counting("{scope}-{n}"), "only a gapless sequence has a {scope}"],
  [counting("c{secret62:7}"), "character 2: {secret62:7} holds numbers up to 3521614606207"],
  [counting("{secret32:2}", { max: 1024n }), "That takes a width of 3"],
  [gapless("{n}", { dated: APRIL }), "each year, so two would have the same text. Add {yyyy}"],
  [gapless("{yy}{n}", { dated: { period: "day" } }), "Add {mm} and {dd}"],
  [gapless("{scope}{n:4}", { max: 10_000n }), "character 8: {scope} and {n:4} both vary in width"],
  [gapless("{n}O{scope}"), "nothing tells them apart"],
  [gapless("-{scope}x{base62}-"), "nothing tells them apart"],
])("template %# is refused with the place and the cause", (sequence, cause) => {
  expect(failureOf(() => checkTemplate(sequence))).toMatchObject({
    reason: "INVALID_DEFINITION",
    message: expect.stringContaining(cause),
  });
});

test("parsing forgives what people do, where the alphabet allows", () => {
  const invoices = createTemplate(gapless("INV1-{yyyy}-{n:6}", { dated: APRIL }));
  expect(invoices.parse("\t invl-2O26-oOOIl2 \r\n")).toEqual({
    id: 112n,
    scope: "",
    period: "2026-04-01",
  });
  expect(createTemplate(counting("{base32}")).parse("l6j").id).toBe(1234n);
  const codes = createTemplate(counting("cus_{base62}"));
  expect([" cus_O ", "cus_o"].map((text) => codes.parse(text).id)).toEqual([50n, 24n]);
  expect(() => codes.parse("CUS_O")).toThrow("does not have the form cus_{base62}");
  const tickets = createTemplate(gapless("{scope}-{n}"));
  expect(tickets.parse(" Web-l ").scope).toBe(" Web");
  expect(tickets.parse(" Web-l ", { scope: "Web" })).toMatchObject({ id: 1n, scope: "Web" });
  expect(() => tickets.parse("web-1", { scope: "Web" })).toThrow('is of another scope, "web"');
});

test.each([
  ["2026-27/1", "does not have the form"],
  ["2026-27/00001", "too many zeros"],
  ["2026-27/0000", "outside the sequence's range"],
  ["2026-27/50001", "outside the sequence's range"],
  ["2026-28/0001", "names no period"],
  ["1926-27/0001", "names no period"],
  [`2026-27/0001${" ".repeat(1e6)}`, "does not have the form"],
  [7, "a text is a string"],
])("text %# is refused", (text, cause) => {
  const template = createTemplate(gapless("{yyyy}-{yy_end}/{n:4}", { dated: APRIL, max: 50_000n }));
  expect(failureOf(() => template.parse(text))).toMatchObject({
    reason: "INVALID_ID",
    message: expect.stringContaining(cause),
  });
});

test("formatting refuses what could not be read back", () => {
  const { format, parse } = createTemplate(gapless("{scope}/{yy}/{n}", { dated: APRIL, max: 9n }));
  const period = "2026-05-01";
  expect(() => format(1, { period })).toThrow("must be a bigint");
  expect(() => format(10n, { period })).toThrow("from 1 to 9");
  expect(() => format(1n)).toThrow("period must be a date");
  expect(() => format(1n, { period: "2026-02-30" })).toThrow("period must be a date");
  // Its period starts in 1999, which {yy} would write as it does 2099.
  expect(() => format(1n, { period: "2000-03-31" })).toThrow("starts from 2000 to 2099");
  for (const scope of ["a\nb", "é".repeat(65), "\ud800"]) {
    expect(() => format(1n, { period, scope })).toThrow("scope must be text of 0 to 128 bytes");
    const failure = failureOf(() => parse(`${scope}/26/1`));
    expect(failure.reason).toBe("INVALID_ID");
  }
  expect(() => createTemplate(counting("{n}")).format(1n, { scope: "a" })).toThrow(
    "only a gapless",
  );
});

test("it takes a sequence as the API gives it", () => {
  const dated = { period: DatingPeriod.DATING_PERIOD_MONTH, digits: 4 };
  const monthly = createTemplate({ template: "{mm}/{yy}-{n}", ordered: { dated } });
  expect(monthly.format(202612_0042n)).toBe("12/26-42");
  expect(monthly.parse("12/26-42")).toEqual({ id: 202612_0042n, scope: "", period: "2026-12-01" });
  for (const id of [42n, 202613_0042n, 20261201_0042n]) {
    expect(() => monthly.format(id)).toThrow("does not start with a date");
  }
  const bits = { time: 41, datacenter: 0, worker: 5, counter: 7 };
  expect(previewTemplate({ template: "{n}", snowflake: { bits } }).longest).toBe(
    `${2n ** 53n - 1n}`,
  );
  const yearly = { period: DatingPeriod.DATING_PERIOD_YEAR, yearStarts: "04-01" };
  const invoices = { template: "{scope}/{yy_end}/{n:3}", gapless: { max: 99_999n, dated: yearly } };
  expect(previewTemplate(invoices, "2026-04-01")).toEqual({
    sample: "acme/27/001",
    longest: "/27/99999",
    hasScope: true,
  });
  expect(() => createTemplate({ autoIncrement: {} })).toThrow("a sequence that has a template");
});

test("with no scope or period, {secret62} is the obfuscator; no message shows a key", () => {
  const key = Buffer.from(secret, "hex");
  const sequence = counting("{secret62}", { start: 0n });
  const { format } = createTemplate(sequence, { secret: key });
  const { encode } = createObfuscator({ key, length: 11 });
  fc.assert(fc.property(fc.bigInt(0n, MAX_ID), (id) => format(id) === encode(id)));
  expect(createTemplate(sequence, { secret: `${secret.toUpperCase()}\r\n` }).format(1n)).toBe(
    format(1n),
  );
  expect(() => createTemplate(sequence)).toThrow("needs its secret");
  const { message } = failureOf(() => createTemplate(sequence, { secret: `${secret}0` }));
  expect(message).toMatch(/^a secret is an AES key/);
  expect(message).not.toContain(secret.slice(0, 6));
});

test("a sequence's absent parts may be null, as in JSON from elsewhere", () => {
  const parts = { snowflake: {}, autoIncrement: null, ordered: null, gapless: null };
  expect(createTemplate({ template: "A{n}", ...parts }).format(5n)).toBe("A5");
  const undated = { template: "{doc_yyyy}-{n}", strategy: "gapless", dated: null };
  expect(createTemplate(undated).parse("2026-5")).toMatchObject({ date: "2026" });
});
