// The file of `number advance --file`, as people export it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readAdvances } from "../../server/cli/commands/number/advance-file.js";
import { tempDirectory } from "../support/resources.js";

function read(content, dated = false) {
  const path = join(tempDirectory(), "last.csv");
  writeFileSync(path, content);
  return readAdvances(path, { dated });
}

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
  ["two exports, and a total", "scope,past\nacme,1041\nscope,past\nMüller,7\nTotal,1048"],
])("reads %s", (_, content) => {
  expect(read(content).advances).toEqual([
    { scope: "acme", past: 1041n },
    { scope: "Müller", past: 7n },
  ]);
});

test("takes a scope to the letter, and a number with every digit", () => {
  const rows = ['"",1', '" a ",2', "007,3", "#1,4", "'=x,5", "total,6", "---,9007199254740993"];
  const { advances } = read(["scope,past", ...rows].join("\n"));
  expect(advances.map(({ scope }) => scope)).toEqual([
    "",
    " a ",
    "007",
    "#1",
    "=x",
    "total",
    "---",
  ]);
  expect(advances.at(-1).past).toBe(9007199254740993n);
});

test("reads dates with the year first, and knows each row's line", () => {
  const content = "Title\nscope,past,date\na,1,2026-03-31\n\nb,2,2026/4/1\nc,3,2026-04-02 00:00:00";
  const { advances, lines } = read(content, true);
  expect(advances.map(({ date }) => date)).toEqual(["2026-03-31", "2026-04-01", "2026-04-02"]);
  expect(lines).toEqual([3, 5, 6]);
});

test.each(["31.03.2026", "31/03/2026", "3/31/2026"])("%s can be read in only one way", (date) => {
  expect(read(`scope,past,date\na,1,${date}\nTotal,1,`, true).advances).toEqual([
    { scope: "a", past: 1n, date: "2026-03-31" },
  ]);
});

test.each([
  ["acme,1041", /no header.*scope,past/],
  ["scope,past,past\na,1,2", /line 1: .*exactly one column "past"/],
  ["scope,past\n", /no row below its header/],
  ["scope,past\na,1\n\nb,", /line 4: its past is missing/],
  ["scope,past\na,1\n,2", /line 3: its scope is missing/],
  ["scope,past\na,1,041", /line 2: it has more cells/],
  ["scope,past\na,1.041", /line 2: past must be a whole number/],
  ["scope;past\na;1,041", /line 2: past must be a whole number/],
  ["scope,past\na,INV-7", /line 2: past must be a whole number/],
  ["scope,past\na,-1", /line 2: past must be a whole number/],
  ["scope,past\n1.30225E+17,1", /line 2: a spreadsheet has rounded/],
  ['scope,past\n"a\nb",1', /line 2: .*control/],
  ['scope,past\na,1\n"b,2\nc,3', /line 3: its quotes do not pair up/],
  [Buffer.from("scope,past\nMüller,7", "latin1"), /line 2: .*not UTF-8/],
])("refuses %j", (content, message) => {
  expect(() => read(content)).toThrow(message);
});

test.each([
  ["scope,past\na,1", /line 1: .*column "date"/],
  ["scope,past,date\na,1,", /line 2: its date is missing/],
  ["scope,past,date\na,1,01/04/2026", /line 2: date must have the form/],
  ["scope,past,date\na,1,2026-03-31 23:30:00+00", /line 2: date must have the form/],
])("for a dated sequence, refuses %j", (content, message) => {
  expect(() => read(content, true)).toThrow(message);
});
