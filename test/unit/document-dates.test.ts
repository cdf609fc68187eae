// Texts with a document's date and with check digits, over random calendars and moments.
import fc from "fast-check";
import { expect, test } from "vitest";
import { createTemplate, previewTemplate } from "../../client/codec/index.js";
import { checkNewTemplate, writtenOut } from "../../client/codec/template/first-use.js";
import { periodAt } from "../../client/common/calendar.js";

const APRIL = { period: "year", yearStarts: "04-01" };
const gapless = (template, more) => ({ strategy: "gapless", template, ...more });

function succeeds(work) {
  try {
    return work() ?? true;
  } catch {
    return false;
  }
}

const calendars = fc.record({
  period: fc.constantFrom(undefined, "day", "month", "year", "year", "year"),
  yearStarts: fc.constantFrom("01-01", "04-01", "04-06", "12-31", "02-28", "03-01"),
  zone: fc.constantFrom("UTC", "Pacific/Kiritimati", "America/Santiago", "Asia/Kathmandu"),
  dayStarts: fc.constantFrom("00:00", "04:00", "23:30"),
});
const DATES = ["{yyyy}", "{yy}", "{yy_end}", "{mm}", "{dd}"];
const DOCS = ["{doc_yyyy}", "{doc_yy}", "{doc_mm}", "{doc_dd}"];
const sequences = calendars
  .chain(({ period, yearStarts, ...days }) => {
    const dated = period && { period, ...days, ...(period === "year" && { yearStarts }) };
    const parts = fc.tuple(
      fc.subarray(dated ? DATES : [], { maxLength: dated ? 2 : 0 }),
      fc.subarray(DOCS, { minLength: 1 }),
      fc.subarray(["-", "7", "A"]),
      fc.constantFrom("{n}", "{n:2}"),
    );
    const body = parts.chain((all) =>
      fc.shuffledSubarray(all.flat(), { minLength: all.flat().length }),
    );
    const wraps = fc.constantFrom(
      ["", ""],
      ["", "{luhn}"],
      ["", "{gs1}"],
      ["{rf}", ""],
      ["{rf}", "{luhn}"],
    );
    return fc.tuple(body, wraps).map(([tokens, [before, after]]) => ({
      ...gapless(before + tokens.join("") + after, { dated, max: 999n }),
      calendar: { period: "day", ...days },
    }));
  })
  .filter((sequence) => succeeds(() => checkNewTemplate(sequence)));

const HOUR_MS = 3_600_000;
/** Documents that are likely to be confused: few numbers, and moments a day, a month or a year apart. */
const documents = fc
  .tuple(
    fc.constantFrom(2002, 2027, 2028, 2097),
    fc.constantFrom("01-01", "03-01", "04-01", "04-06", "12-31"),
    fc.array(
      fc.tuple(
        fc.constantFrom(0, 1, 28, 31, 275, 364, 365, 366, -1, -31, -90, -365),
        fc.integer({ min: -30, max: 30 }),
        fc.constantFrom(1n, 1n, 11n, 111n),
      ),
      { minLength: 6 },
    ),
  )
  .map(([year, day, all]) =>
    all.map(([days, hours, id]) => ({
      id,
      ms: Date.parse(`${year}-${day}`) + (24 * days + hours) * HOUR_MS,
    })),
  );

/** By the servers' own calendar. */
const placeOf = ({ dated, calendar }, ms) => ({
  period: dated && periodAt(dated, ms).firstDay,
  date: periodAt(calendar, ms).firstDay,
});

test("no two numbers of a scope share a text, and parsing undoes formatting", () => {
  const property = fc.property(sequences, documents, (sequence, all) => {
    const template = createTemplate(sequence);
    const seen = new Map();
    for (const { id, ms } of all) {
      const { period, date } = placeOf(sequence, ms);
      const text = template.format(id, { period, date });
      expect(seen.get(text) ?? [id, period]).toEqual([id, period]);
      seen.set(text, [id, period]);
      const parsed = template.parse(text);
      expect([parsed.id, parsed.period]).toEqual([id, period]);
      expect(date).toMatch(new RegExp(`^${parsed.date.replaceAll("X", ".")}`));
      expect(template.format(id, parsed)).toBe(text);
    }
  });
  fc.assert(property, { numRuns: 300 });
});

test("a change of any one digit that a check digit covers is refused", () => {
  const checked = sequences.filter(({ template }) => /luhn|gs1|rf/.test(template));
  const property = fc.property(checked, documents, (sequence, [{ id, ms }]) => {
    const template = createTemplate(sequence);
    const text = template.format(id, placeOf(sequence, ms));
    const typos = [...text.matchAll(/\d/g)].flatMap(({ 0: own, index }) =>
      [..."0123456789".replace(own, "")].map(
        (other) => text.slice(0, index) + other + text.slice(index + 1),
      ),
    );
    expect(typos.filter((typo) => succeeds(() => template.parse(typo)))).toEqual([]);
  });
  fc.assert(property, { numRuns: 60 });
});

test.each([
  ["{doc_yyyy}{doc_mm}-{n}", APRIL, "202703-1", { period: "2026-04-01", date: "2027-03" }],
  [
    "{yyyy}-{doc_mm}{doc_dd}-{n}",
    APRIL,
    "2026-0331-1",
    { period: "2026-04-01", date: "2027-03-31" },
  ],
  ["{yyyy}/{doc_yyyy}-{n}", APRIL, "2026/2027-1", { period: "2026-04-01", date: "2027" }],
  ["{yyyy}-{doc_dd}-{n}", APRIL, "2026-31-1", { period: "2026-04-01", date: "XXXX-XX-31" }],
  [
    "{yy}{mm}{doc_dd}-{n}",
    { period: "month" },
    "260309-1",
    { period: "2026-03-01", date: "2026-03-09" },
  ],
  ["{doc_dd}.{doc_mm}.-{n}", undefined, "29.02.-1", { period: undefined, date: "XXXX-02-29" }],
])("%s tells as much of the date as it shows", (template, dated, text, dates) => {
  expect(createTemplate(gapless(template, { dated })).parse(text)).toEqual({
    id: 1n,
    scope: "",
    ...dates,
  });
});

test("a day that does not exist, or lies in another period, is refused", () => {
  const { parse, format } = createTemplate(
    gapless("{yyyy}/{doc_yy}{doc_mm}{doc_dd}-{n}", { dated: APRIL }),
  );
  for (const text of ["2026/270229-1", "2026/261301-1", "2026/260331-1"])
    expect(() => parse(text)).toThrow("names no day");
  expect(() => format(1n, { period: "2026-04-01" })).toThrow("shows the document's date");
  expect(() => format(1n, { period: "2026-04-01", date: "2026-03-31" })).toThrow(
    "in the period of 2026-04-01",
  );
});

test("an RF reference is read as a bank prints it", () => {
  const { parse } = createTemplate(gapless("{rf}{n}"));
  expect(parse("rf18 5390 0754 7034").id).toBe(539007547034n);
  const grouped = createTemplate(gapless("{rf} {scope}-{n:5}", { max: 99_999n }));
  expect(grouped.parse("RF15ACME00001")).toMatchObject({ id: 1n, scope: "ACME" });
});

test("a stored {mm} or {dd} that never changes gives the texts of its digits", () => {
  const stored = gapless("A{yyyy}{mm}{dd}-{n}", { dated: { period: "year", yearStarts: "04-06" } });
  expect(writtenOut(stored)).toBe("A{yyyy}0406-{n}");
  expect(createTemplate(stored).format(1n, { date: "2026-12-24" })).toBe("A20260406-1");
});

test("a sample has the day's own date, and a scope that fits", () => {
  const monthly = gapless("ACM-{doc_yyyy}{doc_mm}-{n:3}", { dated: { period: "year" } });
  expect(previewTemplate(monthly, "2026-03-09").sample).toBe("ACM-202603-001");
  const { sample } = previewTemplate(gapless("{rf}{scope}{n:5}", { max: 99_999n }));
  expect(sample).toBe("RF15ACME00001");
});
