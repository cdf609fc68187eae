// The file of `number advance`, `import` and `verify`, as people export it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createTemplate } from "../../client/codec/index.js";
import { DatingPeriod, EntryKind } from "../../client/index.js";
import { Audit } from "../../server/cli/commands/number/audit.js";
import { readAdvances, readDocuments } from "../../server/cli/commands/number/file/read.js";
import { csvOf } from "../../server/cli/output/csv.js";
import { awkwardText } from "../support/awkward.js";
import { tempDirectory } from "../support/resources.js";

const BY_YEAR = { period: DatingPeriod.DATING_PERIOD_YEAR };
const BY_DAY = { period: DatingPeriod.DATING_PERIOD_DAY };
const INVOICES = { dated: BY_YEAR, template: "INV-{yyyy}-{n:6}" };

function argumentsOf(content, { dated, template, scopes = [] } = {}) {
  const path = join(tempDirectory(), "last.csv");
  writeFileSync(path, content);
  const sequence = { gapless: { dated }, template };
  return [
    path,
    { sequence, template: template && createTemplate(sequence), scopes: new Set(scopes) },
  ];
}
const read = (content, ledger) => readAdvances(...argumentsOf(content, ledger));
const documents = (content, ledger, toImport = true) =>
  readDocuments(...argumentsOf(content, ledger), { toImport });

test.each([
  ["a clean file", "scope,past\nacme,1041\nMüller,7\n"],
  ["a mark, CRLF and empty rows", "\uFEFFscope,past\r\n\r\nacme,1041\r\n,\r\nMüller,7\r\n\r\n"],
  ["UTF-16 with tabs", Buffer.from("\uFEFFscope\tpast\r\nacme\t1041\r\nMüller\t7", "utf16le")],
  ["semicolons, and grouped digits", "sep=;\nScope;PAST;\nacme;1.041;\nMüller;7,00;"],
  ["commas in a number", 'scope,past\nacme,"1,041"\nMüller,7.0'],
  ["a title with a quote", 'Last numbers, "final\n\nscope,past\nacme,1041\nMüller,7'],
  ["other columns, in another order", 'note,past,scope\n"a\nb",1041,acme\n,7,Müller'],
  ["the row numbers of pandas", ",scope,past\n0,acme,1041\n1,Müller,7"],
  ["spaces and guards", 'scope, past\n acme , 1041\n="Müller",="7"'],
  ["what psql prints", " scope  | past\n--------+-----\n acme   | 1041\n Müller |    7\n(2 rows)"],
  [
    "German psql, timed",
    "scope|past\nacme|1041\nMüller|7\n(2 Zeilen)\n\nZeit: 0,4 ms\nTime: 0.4 ms",
  ],
  [
    "psql's Unicode borders",
    "┌────────┬──────┐\n│ scope  │ past │\n├────────┼──────┤\n│ acme   │ 1041 │\n│ Müller │    7 │\n└────────┴──────┘",
  ],
  [
    "what mysql prints",
    "+---+---+\n| scope | past |\n+---+---+\n| acme | 1041 |\n| Müller | 7 |\n+---+---+\n2 rows in set (0.00 sec)\n3 rows in set",
  ],
  ["two exports, and a total", "scope,past\nacme,1041\nscope,past\nMüller,7\nTotal,1048"],
])("reads %s", (_, content) => {
  expect(read(content).items).toEqual([
    { scope: "acme", past: 1041n },
    { scope: "Müller", past: 7n },
  ]);
});

test("takes a scope to the letter, and a number with every digit", () => {
  const rows = ['"",1', '" a ",2', "007,3", "#1,4", `"'=x",5`, "total,6", "---,9007199254740993"];
  const { items: advances } = read(["scope,past", ...rows].join("\n"));
  expect(advances.map(({ scope }) => scope)).toEqual([
    "",
    " a ",
    "007",
    "#1",
    "'=x",
    "total",
    "---",
  ]);
  expect(advances.at(-1).past).toBe(9007199254740993n);
});

test("reads dates with the year first, and knows each row's line", () => {
  const content = "Title\nscope,past,date\na,1,2026-03-31\n\nb,2,2026/4/1\nc,4,2026-04-02 00:00:00";
  const { items: advances, lines } = read(content, { dated: BY_DAY });
  expect(advances.map(({ date }) => date)).toEqual(["2026-03-31", "2026-04-01", "2026-04-02"]);
  expect(lines).toEqual([3, 5, 6]);
});

test.each(["31.03.2026", "31/03/2026", "3/31/2026"])("%s can be read in only one way", (date) => {
  expect(read(`scope,past,date\na,1,${date}\nTotal,1,`, { dated: BY_DAY }).items).toEqual([
    { scope: "a", past: 1n, date: "2026-03-31" },
  ]);
});

test.each([
  ["acme,1041", /no header.*scope, and past/],
  ["scope,past,past\na,1,2", /line 1: .*exactly one column "past"/],
  ["scope,past\nNULL,1", /line 2: the scope NULL is unclear.*write ""/],
  ["scope\tpast\n\\N\t1", /line 2: the scope \\N is unclear/],
  ["scope\tpast\nDOM\\\\shop\t1", /line 2: .*one backslash as two/],
  ["scope,past\n'=x,1", /line 2: .*added the apostrophe/],
  ["scope,past\na,3\nb,4\nYhteensä,7\n", /line 4: "Yhteensä" is unclear: .*sum of the rows above/],
  ["scope,past\na,10\nb,20\nGesamtergebnis,20", /line 4: "Gesamtergebnis" is unclear/],
  ['scope\tpast\tnote\na\t1\t"rush\nb\t2\tx\nc\t3\t27"', /line 2: a quote in it runs on/],
  ["scope,past\na,3\n3 řádky", /line 3: its past is missing, in "3 řádky"/],
  ["scope,past\na,1\n\nb,", /line 4: its past is missing/],
  ["scope,past\na,1\n,2", /line 3: its scope is missing/],
  ["scope,past\na,1,041", /line 2: it has more cells/],
  ["scope,past\na,1.041", /line 2: past must be a whole number/],
  ["scope;past\na;1,041", /line 2: past must be a whole number/],
  ["scope,past\na,INV-7", /line 2: past must be a whole number/],
  ["scope,past\na,-1", /line 2: past must be a whole number/],
  ["scope,past\n1.30225E+17,1", /line 2: .*a spreadsheet has rounded/],
  ['scope,past\n"a\nb",1', /line 2: .*control/],
  ['scope,past\na,1\n"b,2\nc,3', /line 3: its quotes do not pair up/],
  [Buffer.from("scope,past\nMüller,7", "latin1"), /line 2: .*not UTF-8/],
])("refuses %j", (content, message) => {
  expect(() => read(content)).toThrow(message);
});

test.each([
  ["scope,past\na,1", /line 2: .*column "date"/],
  ["scope,past,date\na,1,", /line 2: its date is missing/],
  ["scope,past,date\na,1,01/04/2026", /line 2: date must have the form/],
  ["scope,past,date\na,1,2026-03-31 23:30:00-02", /line 2: date must have the form/],
])("for a dated sequence, refuses %j", (content, message) => {
  expect(() => read(content, { dated: BY_DAY })).toThrow(message);
});

test("a file with only its heading is an empty list", () => {
  expect([read("scope,past\n").items, documents("key,number").items]).toEqual([[], []]);
});

test("quotes settle every doubt", () => {
  const content = 'scope\tpast\n"NULL"\t1\n"DOM\\\\shop"\t2\nDOM\\shop\t4\n"Yhteensä"\t7';
  const scopes = read(content).items.map(({ scope }) => scope);
  expect(scopes).toEqual(["NULL", "DOM\\\\shop", "DOM\\shop", "Yhteensä"]);
});

test("a total is skipped with a note, unless the ledger has that scope", () => {
  const content = "scope;past\na;3\nb;4\nGesamtergebnis;7";
  expect(read(content)).toMatchObject({
    items: [{ scope: "a" }, { scope: "b" }],
    notes: [expect.stringMatching(/line 4: "Gesamtergebnis" is skipped/)],
  });
  expect(read(content, { scopes: ["Gesamtergebnis"] }).items).toHaveLength(3);
});

test.each([
  ["123", "00123"],
  ["acme ", "acme "],
  ["Acme", "acme"],
  ["Mu\u0308ller", "Müller"],
])("the scope %j is a near miss of the ledger's %j", (cell, known) => {
  const ledger = { scopes: [known] };
  expect(() => read(`scope,past\nx,9\n${cell},1`, ledger)).toThrow(
    new RegExp(`line 3: .*near miss of the ledger's "${known}"`),
  );
  expect(read(`scope,past\n"${cell.trim()}",1`, ledger).notes).toEqual([
    expect.stringContaining("near miss"),
  ]);
  expect(read(`scope,past\n${cell},1\n"${known}",2`, ledger).items).toHaveLength(2);
});

test("past may be a text, which gives the period too", () => {
  expect(read("scope,past\nacme,INV-2026-001041", INVOICES).items).toEqual([
    { scope: "acme", past: 1041n, date: "2026-01-01" },
  ]);
  expect(() => read("scope,past,date\nacme,INV-2026-001041,2025-03-01", INVOICES)).toThrow(
    /line 2: .*is number 1041 of 2026-01-01, but the row has 1041 of 2025-03-01/,
  );
});

test("digits that could be a number or a text are refused, until the file says which", () => {
  const ledger = { template: "{n:2}{luhn}" };
  const pasts = (content) => read(content, ledger).items.map(({ past }) => past);
  expect(() => pasts("scope,past\na,422")).toThrow(/line 2: past 422 is unclear.*number 42/);
  expect(() => pasts("scope,past\na,7\nb,018")).toThrow(/line 3: past 018 is unclear/);
  expect(pasts("scope,text\na,422")).toEqual([42n]);
  expect(pasts("scope,past\na,+422")).toEqual([422n]);
  expect(pasts("scope,past,text\na,422,mine\nb,423,too")).toEqual([422n, 423n]);
});

describe("dates", () => {
  const dateOf = (cell, dated = BY_YEAR) =>
    documents(`key;number;date\na;1;${cell}`, { dated }).items[0].date;
  const periodOf = (cell, dated) => read(`scope;past;date\na;1;${cell}`, { dated }).items[0].date;

  test.each([
    ...["2026-12-31 00:00:00+00", "31.12.26", "31 Dec 2026", "31-Dec-26", "December 31st, 2026"],
    ...["12/31/26", "20261231", "2026-12-31T14:05:09.5Z", "12/31/2026 2:05 PM", "31. 12. 2026"],
  ])("%s is read", (cell) => expect(dateOf(cell)).toBe("2026-12-31"));

  test("where only the period counts, readings within one agree", () => {
    expect(["3/4/2026", "2026", "2026-07"].map((cell) => periodOf(cell, BY_YEAR))).toEqual(
      Array(3).fill("2026-01-01"),
    );
    const fromApril = { ...BY_YEAR, yearStarts: "04-01" };
    expect(() => periodOf("3/4/2026", fromApril)).toThrow(/could be 2026-04-03 or 2026-03-04/);
    expect(() => periodOf("2026", fromApril)).toThrow(/spans several periods/);
    expect(() => dateOf("3/4/2026")).toThrow(/line 2: .*could be/);
    expect(dateOf("2026")).toBeUndefined();
  });

  test("a time is refused where the sequence's zone has another day", () => {
    const berlin = { ...BY_YEAR, zone: "Europe/Berlin" };
    expect(dateOf("2026-12-31 23:30:00+01", berlin)).toBe("2026-12-31");
    for (const cell of ["2026-12-31 23:30:00+00", "2026-12-31 23:30"]) {
      expect(() => periodOf(cell, berlin)).toThrow(/could be 2026-12-31 or 2027-01-01/);
    }
  });

  test("a time with no zone is refused where it may be before the day starts", () => {
    const tokyo = { ...BY_DAY, zone: "Asia/Tokyo", dayStarts: "04:00" };
    expect(() => dateOf("2026-03-09 01:30:00", tokyo)).toThrow(/could be 2026-03-09 or 2026-03-08/);
    expect(dateOf("2026-03-09 04:30:00", tokyo)).toBe("2026-03-09");
  });

  test.each(["46387", "2026-02-30", "26/03/31", "31.12.1999", "soon"])("%s is refused", (cell) =>
    expect(() => dateOf(cell)).toThrow(/line 2: .*2026-03-31/),
  );
});

describe("documents", () => {
  test.each([
    "scope,key,number,date\nacme,a,7,2026-03-31",
    "Date,Key,Text,Scope,amount\n2026-03-31,a,INV-2026-000007,acme,12.50",
    "scope,key,number,text,date,kind\nacme,a,7,INV-2026-000007,2026-03-31,invoice",
    "scope, key, number, date\nacme, a, INV-2026-000007, 31.03.2026",
  ])("reads %j", (content) => {
    expect(documents(content, INVOICES).items).toMatchObject([
      {
        scope: "acme",
        key: "a",
        number: 7n,
        date: "2026-03-31",
        kind: EntryKind.ENTRY_KIND_ASSIGNED,
      },
    ]);
  });

  test("with no column for it, the scope is the empty one, and a skipped column is named", () => {
    expect(documents("tenant,key,number\nx,a,1\nx,b,2\nx,c,3")).toMatchObject({
      items: ["a", "b", "c"].map((key) => ({ scope: "", key })),
      notes: [expect.stringMatching(/empty scope.*"tenant"/)],
    });
  });

  test("with no template, a text is the number", () => {
    const { items } = documents("key,number,text,date\na,7,7,2026-03-31", { dated: BY_YEAR });
    expect(items).toMatchObject([{ number: 7n, period: "2026-01-01" }]);
  });

  test("a text that shows another date than the ledger's fails the audit", async () => {
    const ledger = { dated: BY_YEAR, template: "ACM-{doc_yyyy}{doc_mm}-{n:3}" };
    const entry = { scope: "", period: "2026-01-01", number: 1n, key: "a", date: "2026-03-09" };
    const findingsOf = async (text) => {
      const audit = new Audit(documents(`key,text\na,${text}`, ledger, false).items);
      for await (const tally of audit.tallies([{ ...entry, text: "ACM-202603-001" }]))
        expect(tally.assigned).toBe(1n);
      return audit.findings.map(({ code }) => code);
    };
    expect(await findingsOf("ACM-202603-001")).toEqual([]);
    expect(await findingsOf("ACM-202604-001")).toEqual(["numbered-otherwise"]);
  });

  test("a text gives what it shows of the date and the scope", () => {
    const ledger = { dated: BY_YEAR, template: "{scope}-{doc_yyyy}{doc_mm}-{n:3}" };
    expect(documents("key,text\na,ACM-202603-001", ledger)).toMatchObject({
      items: [{ scope: "ACM", number: 1n, date: "2026-03-01" }],
      notes: [expect.stringContaining("only part of a date")],
    });
    expect(() => documents("key,text,date\na,ACM-202603-001,2026-04-02", ledger)).toThrow(
      /is number 1 of 2026-03, but the row has 1 of 2026-04-02/,
    );
  });

  test.each([
    ["key,number,text\na,8,INV-2026-000007", /line 2: .*is number 7 .*but the row has 8/],
    ["key,number,date\na,,2026-01-01", /line 2: its number is missing/],
    ["key,number,date\na ,1,2026-01-01", /line 2: the key a is unclear: it has spaces/],
    ["scope,key,number,date\nacme ,a,1,2026", /line 2: the scope acme is unclear: it has spaces/],
    ["key,number,date\nNULL,1,2026-01-01", /line 2: the key NULL is unclear/],
    ["key,number,date,period\na,1,2026-01-01,2025", /line 2: its date.*is not in its period/],
    ["key,text\na,RE-7", /line 2: its text cannot be read/],
    ["key,number,date,assigned_at\na,1,2026-01-01,2026-01-01 10:00", /line 2: .*with its zone/],
    ["key,number,date\na,2,2026\nb,3,2026\nYhteensä,5,2026", /line 4: .*sum of the rows above/],
  ])("refuses %j", (content, message) => {
    expect(() => documents(content, INVOICES)).toThrow(message);
  });
});

describe("the CSV that ticketd writes", () => {
  const COLUMNS = ["scope", "number", "key", "kind", "firstNumber", "caller"];
  const csvWith = (texts) =>
    csvOf(
      COLUMNS,
      texts.map((key, at) => ({
        scope: key,
        number: BigInt(at + 1),
        key,
        kind: "assigned",
        caller: key,
      })),
      true,
    );
  const KNOWN = ["x;=2+2", "=1+1", "'=1+1", "Müller", "a|@b", "a =b", 'x;"=1";', "; -1", "NULL"];
  const forAnyTexts = (check) =>
    fc.assert(fc.property(fc.array(awkwardText, { minLength: 100 }), check), {
      seed: 28,
      numRuns: 15,
      examples: [[KNOWN]],
    });

  test("reads back as it was", () => {
    forAnyTexts((texts) => {
      const { items } = documents(csvWith(texts));
      expect(items.map(({ scope, key, caller }) => [scope, key, caller])).toEqual(
        texts.map((text) => [text, text, text]),
      );
    });
  });

  test("has no formula, whatever separator it is opened with", () => {
    forAnyTexts((texts) => {
      const csv = csvWith(texts);
      for (const cell of parse(csv, { bom: true }).flat()) expect(cell).not.toMatch(/^\s*[-=+@]/);
      // With another separator, a spreadsheet cuts there, within quotes too.
      expect(csv).not.toMatch(/[\n;|\t]["\s]*[-=+@]| "*[-=+@]\S/);
    });
  });

  test("starts with a byte-order mark, and leaves ordinary keys alone", () => {
    const keys = ["8f14e45f-ceea", "a - b", "x_-y", "YQ==", "a@b.c", "Müller"];
    const csv = csvWith(keys);
    expect(csv.startsWith("\uFEFFscope,")).toBe(true);
    expect(parse(csv, { bom: true, columns: true }).map(({ key }) => key)).toEqual(keys);
  });
});
