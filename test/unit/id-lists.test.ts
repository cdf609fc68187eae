import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { linesOf } from "../../server/cli/commands/decode/rows.js";
import { idsInArguments, idsInLines } from "../../server/cli/commands/decode/read-ids.js";
import { ID_FORMATS } from "../../client/codec/formats.js";
import { parseId } from "../../server/cli/input/id-text.js";

const [A, B] = [1541815603606036480n, 1541815603606036481n];

/** The IDs and the errors of an input, in order. It comes a byte at a time, as a pipe may cut it. */
async function read(input, options) {
  const bytes = [...Buffer.from(input)].map((byte) => Buffer.of(byte));
  const list = { format: "decimal", ...options };
  return collect(idsInLines(linesOf(Readable.from(bytes)), list), list);
}

async function collect(all, { format }) {
  const results = [];
  for await (const { where, id, problem, note } of all) {
    try {
      if (!note) results.push(problem ? where + problem : parseId(id, format));
    } catch (error) {
      results.push(where + error.message);
    }
  }
  return results;
}

const utf16 = () => Buffer.from(`\uFEFF${A}\r\n${B}\r\n`, "utf16le");

test.each([
  ["plain lines", `${A}\n${B}`],
  ["a mark, CRLF and blank lines", `\uFEFF${A}\r\n\r\n  ${B}\t\r\n`],
  ["CR alone", `${A}\r${B}\r`],
  ["UTF-16 from PowerShell", utf16()],
  ["big-endian UTF-16", utf16().swap16()],
  ["quotes and separators", `'${A}',\n"${B};`],
  ["a spreadsheet's guards", `="${A}"\n'${B}`],
  ["comments", `# ids\n${A} # first\n${B}`],
  ["a header", `id\n${A}\n${B}`],
  ["a title and a header", `Export of 3 May 2026\n\nid,score\n${A},0.25\n${B},7`],
  ["a title that speaks of IDs", `Our order IDs\n${A}\n${B}`],
  ["an empty cell below a title", `Report\n""\nid\n${A}\n${B}`],
  ["a fence from a chat", `\`\`\`csv\n${A}\n${B}\n\`\`\``],
  ["more columns", `${A},0.25\n${B},7`],
  ["semicolons and decimal commas", `sep=;\nscore;Order ID\n0,25;${A}\n1,5;${B}\n;`],
  ["tabs, with an empty cell", `name\tuserId\nx y\t${A}\n\t${B}`],
  ["a text over two lines", `text,id\n"one, ""two""\n3",${A}\nx,${B}`],
  ["what R writes, with no heading over the rows' numbers", `"id","n"\n"1",${A},5\n"2",${B},6`],
  ["what pandas prints", `    id\n0  ${A}\n1  ${B}`],
  ["a heading of two words over columns with spaces", `Order ID price\n${A} 5\n${B} 6`],
  ["what psql prints", `  id  | n\n------+---\n ${A} | 1\n ${B} | 2\n(2 rows)\n`],
  ["what mysql prints", `+---+\n| id |\n+---+\n| ${A} |\n| ${B} |\n+---+`],
  ["a JSON array of numbers", `[${A},${B}]`],
  ["a JSON array on several lines", `[\n  "${A}",\n  "${B}"\n]\n`],
  ["what Node prints", `[ ${A}n, ${B}n ]`],
  ["commas on one line", `${A}, ${B},`],
  ["spaces on one line", `${A} ${B}`],
  ["grouped digits", `"1,541,815,603,606,036,480"\n1,541,815,603,606,036,481`],
  [
    "other groups",
    `id;n\n1.541.815.603.606.036.480;1\n1\u00a0541\u00a0815\u00a0603\u00a0606\u00a0036\u00a0481;2`,
  ],
])("reads %s", async (_, input) => {
  expect(await read(input)).toEqual([A, B]);
});

test.each([2, "Parent"])("--column %s chooses among columns of IDs", async (column) => {
  expect(await read(`id,parent\n1,${A}\n2,${B}`, { column })).toEqual([A, B]);
});

test.each([
  ["1.30225E+17", /^line 1: .*spreadsheet.*dropped/],
  ["1,30225E+17", /^line 1: .*spreadsheet/],
  [`${A}.0`, /^line 1: .*floating-point/],
  [`\r\n1,${A}`, /^line 2: .*--column/],
  [`id,parent_id\n${A},${B}`, /^line 2: .*--column/],
  ["id,n\n1,17,5", /^line 2: it has 3 columns and its header has 2.*--column/],
  ["n,id\n1,", /^line 2: column 2 is empty/],
  [`x${A}`, /^line 1: .*character "x"(?!.*--format)/],
  ["fzbz", /^line 1: .*give --format/],
])("says why %j is refused", async (input, message) => {
  expect(await read(input)).toEqual([expect.stringMatching(message)]);
});

test("a header alone is an empty table", async () => {
  expect(await read("id,name\r\n")).toEqual([]);
});

test("takes no later line for a heading", async () => {
  expect(await read(`${A}\nnull\n${B}`)).toEqual([A, expect.stringMatching(/^line 2/), B]);
});

test.each([
  [`{"id": "${A}"}`, {}, /line 1 starts a JSON object.*jq/],
  [`id,text\n${A},"one\n${B},two`, {}, /line 2 opens a quote/],
  [`id,n\n${A},1`, { column: "nope" }, /no single column "nope"/],
  [utf16().subarray(2), {}, /Save it as UTF-8/],
])("stops at %j", async (input, options, message) => {
  await expect(read(input, options)).rejects.toThrow(message);
});

test("stops reading a line that has no end", async () => {
  const endless = new Readable({ read: () => endless.push(Buffer.alloc(65_536, "1")) });
  await expect(linesOf(endless).next()).rejects.toThrow(/line 1 .* limit of 8,000,000/);
});

test("reads arguments as it reads lines, but takes none for a heading", async () => {
  const list = { format: "decimal" };
  expect(await collect(idsInArguments([`"${A}",`, "id", "", `${A},${B}`], list), list)).toEqual([
    ...[A, expect.stringMatching(/character "i"/), expect.stringMatching(/no digits/)],
    ...[A, B],
  ]);
});

test("reads base62 in both alphabets, and under a header", async () => {
  expect(ID_FORMATS["base62-sortable"](10008287n)).toBe("fzbz");
  const sortable = { format: "base62-sortable" };
  expect(await read(`id\nfzbz\n${ID_FORMATS[sortable.format](A)}`, sortable)).toEqual([
    10008287n,
    A,
  ]);
  expect(await read("aId\nZ", { format: "base62" })).toEqual([41181n, 61n]);
});
