import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { urlsOf } from "../../server/cli/input/databases.js";
import { tempDirectory } from "../support/resources.js";

const A = "postgres://app:hunter2,x;y@db-a/ids?sslmode=verify-full";
const B = "postgresql://[::1]";

function fromFile(content) {
  const dbFile = join(tempDirectory(), "nodes");
  writeFileSync(dbFile, content);
  return urlsOf({ dbFile });
}

test.each([
  `${A} ${B}`,
  `${A},${B}`,
  `${A};${B};`,
  `${A}, ${B},`,
  `"${A}","${B}"`,
  `'${A} ${B}'`,
  `["${A}", "${B}"]`,
  `TICKETD_DB="${A},${B}"`,
])("reads two nodes from %s, in a flag or a file", (text) => {
  expect([urlsOf({ db: text.split(" ") }), fromFile(text)]).toEqual([
    [A, B],
    [A, B],
  ]);
});

test.each([
  `\uFEFF# nodes\r\n${A}  # first\r\n\r\n\t${B}\r\n`,
  `${A}\r${B}`,
  `- ${A}\n- "${B}"`,
  `[\n  "${A}",\n  "${B}"\n]`,
  Buffer.from(`\uFEFF${A}\r\n${B}\r\n`, "utf16le"),
])("reads two nodes from the file %j", (content) => {
  expect(fromFile(content)).toEqual([A, B]);
});

test.each([
  [`url\n${A}`, /--db-file, line 1: .* has the form postgres:/],
  [`${A}\n\npostgres://db-b/ids&password=hunter2`, /--db-file, line 3: .*Put "\?"/],
  [`${A}${B}`, /line 1: .*second URL/],
  ["host=db-a password=hunter2", /line 1: .* has the form/],
])("refuses %j by its line, and shows no password", (content, message) => {
  expect(() => fromFile(content)).toThrow(message);
  expect(() => fromFile(content)).not.toThrow(/hunter2/);
});
