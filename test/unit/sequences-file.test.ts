// The sequences file, as people save it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readSequencesFile } from "../../server/cli/commands/sequences-file/read.js";
import { tempDirectory } from "../support/resources.js";

function read(content) {
  const path = join(tempDirectory(), "ids.yml");
  writeFileSync(path, content);
  return readSequencesFile("--sequences", path).map(({ definition }) => definition);
}

const CLEAN = `invoices: { strategy: gapless, dated: year, year-starts: 04-01, template: "INV-{yyyy}-{n:6}" }
orders: { strategy: auto-increment, max: 9007199254740993 }
`;
const BLOCKS = `# Ours
---
invoices:
    Strategy: Gapless   # tax
    dated: 'year'
    year_starts: "04-01"
    template: INV-{yyyy}-{n:6}

"orders":
  STRATEGY: auto_increment
  max: 9,007,199,254,740,993
`;
const JSON_FORM = `{
\t"invoices": {"strategy": "gapless", "dated": "year", "yearStarts": "04-01",
\t\t"template": "INV-{yyyy}-{n:6}"},
\t"orders": {"strategy": "auto-increment", "max": 9007199254740993}
}`;

test.each([
  ["the clean file", CLEAN],
  ["blocks, comments and other spellings", BLOCKS],
  ["a mark and CRLF", `\uFEFF${BLOCKS.replaceAll("\n", "\r\n")}`],
  ["CR alone", BLOCKS.replaceAll("\n", "\r")],
  ["UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le")],
  ["JSON", JSON_FORM],
  ["JSON with notes", `// Ours\n${JSON_FORM.replace('"04-01",', '"04-01", // the taxman\'s')}`],
  ["no-break spaces in blocks", BLOCKS.replaceAll(" ", "\u00a0")],
  ["no-break spaces in braces", CLEAN.replaceAll(" ", "\u00a0")],
  ["a whole number as a fraction", CLEAN.replace("993", "993.0")],
])("reads %s", (_, content) => {
  expect(read(content)).toEqual([
    {
      name: "invoices",
      gapless: { dated: { period: 3, yearStarts: "04-01" } },
      template: "INV-{yyyy}-{n:6}",
    },
    { name: "orders", autoIncrement: { max: 9007199254740993n } },
  ]);
});

test("follows anchors, and takes a name that looks like a number to the letter", () => {
  const content = "007: &a { strategy: ordered, start: 5 }\n1e3: *a\nc: { <<: *a, start: 6 }";
  expect(read(content).map(({ name, ordered }) => [name, ordered.start])).toEqual([
    ["007", 5n],
    ["1e3", 5n],
    ["c", 6n],
  ]);
});

test("keeps a no-break space and two slashes in a template", () => {
  const template = "N°\u00a0{n} // A";
  const content = `a: { strategy: ordered, template: "${template}" }\nb:\n  strategy: ordered\n  template: ${template}`;
  expect(read(content).map((one) => one.template)).toEqual([template, template]);
});

// With a walk of the document for each alias, this would take a quarter of an hour.
test("reads 20,000 merges, of which the first source wins", () => {
  const lines = Array.from({ length: 20_000 }, (_, at) => `s${at}: &l { <<: [*l, *b], max: 9 }`);
  const named = lines.map((line, at) => line.replace("&l", `&l${at + 1}`).replace("*l", `*l${at}`));
  const first = ["a: &l0 { strategy: ordered, start: 5 }", "b: &b { strategy: gapless }"];
  const all = read([...first, ...named].join("\n"));
  expect(all.at(-1)).toEqual({ name: "s19999", ordered: { start: 5n, max: 9n } });
});

test.each([
  ["a: { strategy: ordered, max: 1.000 }", /line 1: max is "1.000". It must be a whole number/],
  ["a: &a { <<: *a }", /line 1: "<<" needs the fields of an earlier entry/],
  ["a: { <<: *none }", /line 1: "<<" needs the fields/],
  ["a:\n  strategy: ordered\n  strat: 5", /line 3: .*no field "strat". Did you mean start\?/],
  ["a:\n  strategy: ordered\n  max: 1e6", /line 3: max is "1e6". It must be a whole number/],
  ["a:\n  strategy: ordered\n  max: 5\n  max: 6", /line 4: max is given twice/],
  ["a:\n  strategy: ordered\n  template: {n}", /line 3: template needs one value.*quotes/],
  ["a:\n  strategy: ordered\n  template: “A{n}”", /line 3: template is in curly quotes/],
  ["a: { strategy: ordered, template: A-{n} }", /line 1: .*template in quotes/],
  ["a:\n\tstrategy: ordered", /line 2: .*Indent with spaces/],
  ["a:\nstrategy: ordered", /line 1: "a" needs fields/],
  ["a: { start: 5 }", /line 1: "a" has no strategy/],
  ["\nOrders: { strategy: ordered }", /line 2: .*Did you mean "orders"/],
  ["a: { strategy: ordered }\na: { strategy: gapless }", /line 2: "a" is in the file twice/],
  ["a: { strategy: ordered, headroom: 5 }", /line 1: headroom does not apply to strategy ordered/],
  ["- name: a\n  strategy: ordered", /line 1: each sequence must be an entry/],
  ["Our sequences\na: { strategy: ordered }", /line 1: /],
  ["a: { strategy: ordered }\n---\nb: { strategy: ordered }", /line 2: /],
  ["a: { strategy: x }\nb: { strategy: y }", /line 1: .*\n.*line 2: /],
])("refuses %j", (content, message) => {
  expect(() => read(content)).toThrow(message);
});

test("refuses a template that is not UTF-8, which would stay so for good", () => {
  const content = Buffer.from('a:\n  strategy: ordered\n  template: "N°{n}"', "latin1");
  expect(() => read(content)).toThrow(/line 3: .*UTF-8/);
});
