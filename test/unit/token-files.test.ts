import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tokensOf } from "../../server/cli/input/tokens.js";
import { MAX_FILE_BYTES } from "../../server/system/text-file.js";
import { tempDirectory } from "../support/resources.js";

function read(content) {
  const path = join(tempDirectory(), "tokens");
  writeFileSync(path, content);
  const warnings = [];
  return { tokens: tokensOf("--token", undefined, path, (w) => warnings.push(w)), warnings };
}

const BOTH = ["s3cret-A", "s3cret-B"];
const utf16 = () => Buffer.from("\uFEFFs3cret-A\r\ns3cret-B\r\n", "utf16le");

test.each([
  "s3cret-A\ns3cret-B",
  "\uFEFF s3cret-A \r\n\r\ns3cret-B\t\r\n",
  "s3cret-A\rs3cret-B\r",
  "s3cret-A s3cret-B\ns3cret-A",
  "# rotated in May\ns3cret-A # old\ns3cret-B #new",
  "Bearer s3cret-A\nAuthorization: bearer s3cret-B",
  `"s3cret-A"\n'Bearer s3cret-B'`,
  '[\n  "s3cret-A",\n  "s3cret-B"\n]',
  '["s3cret-A","s3cret-B"]',
  "tokens:\n  - s3cret-A\n  - s3cret-B",
  'TICKETD_TOKEN=s3cret-A\nexport TICKETD_TOKEN="s3cret-B"',
  utf16(),
  utf16().swap16(),
])("reads two tokens from %j", (content) => {
  expect(read(content)).toEqual({ tokens: BOTH, warnings: [] });
});

test("keeps every character inside a token", () => {
  const tokens = ['a#b"c=d:e/f+g==', "dG9rZW4tdG9rZW4=", "token:4f9a71", "token=4f9a71"];
  expect(read(tokens.join("\n"))).toEqual({ tokens, warnings: [] });
});

test("drops the word Bearer from a flag too", () => {
  expect(tokensOf("--token", ["Bearer", "s3cret-A"], undefined, expect.fail)).toEqual(["s3cret-A"]);
  expect(() => tokensOf("--token", ["Bearer"], undefined, expect.fail)).toThrow(/is empty/);
});

test.each([
  ["token\ns3cret-A", ["s3cret-A"], /line 1 would be a guessable token, so it is skipped/],
  ['"Admin token"\ns3cret-A', ["s3cret-A"], /line 1 .* skipped/],
  ["Production\ns3cret-A", ["Production", "s3cret-A"], /line 1 has a guessable token/],
  ["\ns3cret-A,", ["s3cret-A,"], /line 2: .* counts as part of the token/],
])("warns of %j, and shows no token", (content, tokens, warning) => {
  expect(read(content)).toEqual({ tokens, warnings: [expect.stringMatching(warning)] });
  expect(read(content).warnings.join()).not.toMatch(/s3cret|Production/);
});

test.each([
  ["an empty file", " \r\n", /is empty/],
  ["only comments", "# none yet", /is empty, but for comments/],
  ["only a header's name", "Bearer\n", /holds no token/],
  ["a label", "admin: 9f8e7d6c5b4a39281706", /line 1: word 1 looks like a label/],
  ["a label on its own line", "s3cret-A\nbilling-2026:\n  s3cret-B", /line 2: word 1 .* label/],
  ["a JSON object", '{\n"admin": "9f8e7d6c5b4a39281706"\n}', /line 2: word 1 .* label/],
  ["a name and =", "admin = 9f8e7d6c5b4a39281706", /line 1: word 1 .* label/],
  ["a team's name", "billing-team\t9f8e7d6c5b4a39281706", /line 1: word 1 .* label/],
  ["a note", "s3cret-A\n9f8e7d6c5b4a39281706 (previous)", /line 2: word 2 .* note/],
  ["a date", "9f8e7d6c5b4a39281706 2026-05-01", /line 1: word 2 .* note/],
  ["a letter outside ASCII", "s3cret-A\ns3crét-B", /line 2: .* printable ASCII/],
  ["UTF-16 with no mark", utf16().subarray(2), /Save it as UTF-8/],
  ["a file above the limit", "x".repeat(MAX_FILE_BYTES + 1), /limit of 4 MiB/],
])("refuses %s", (_, content, message) => {
  expect(() => read(content)).toThrow(message);
});

test("refuses a label in a variable too, and quotes no word", () => {
  const given = () => tokensOf("--token", ["admin:", "s3cret-A"], undefined, expect.fail);
  expect(given).toThrow(/^--token: word 1 looks like a label/);
  expect(given).not.toThrow(/admin|s3cret/);
});

test("does not repeat a token that was given as the file's name", () => {
  const mistake = () => tokensOf("--token", undefined, "s3cret-A", expect.fail);
  expect(mistake).toThrow(/--token-file: cannot read the file \(ENOENT/);
  expect(mistake).not.toThrow(/s3cret/);
});
