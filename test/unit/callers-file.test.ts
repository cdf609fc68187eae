import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readCallers } from "../../server/cli/input/callers-file.js";
import { ROOT } from "../support/programs.js";
import { tempDirectory } from "../support/resources.js";

function read(content, warn = () => {}) {
  const path = join(tempDirectory(), "callers.yml");
  writeFileSync(path, content);
  return readCallers(path, warn);
}

const CLEAN =
  'billing:\n  tokens: [s3cret-A]\n  sequences: [invoices, "billing.*"]\n  admin: true\n';
const BILLING = { tokens: ["s3cret-A"], sequences: ["invoices", "billing.*"], admin: true };

test("the manual's sample is read", () => {
  const [, sample] = /```yaml\n(.*?)```/s.exec(
    readFileSync(join(ROOT, "docs/security.md"), "utf8"),
  );
  expect(read(sample)).toEqual({
    billing: { ...BILLING, tokens: ["s3cret-A", "s3cret-B"] },
    search: { tokens: ["s3cret-C"], sequences: ["default"], admin: false, idsPerSecond: 5000 },
  });
});

test.each([
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["CR", CLEAN.replaceAll("\n", "\r")],
  ["no-break spaces", CLEAN.replaceAll(" ", "\u00a0")],
  ["UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le")],
  ["JSON", JSON.stringify({ billing: BILLING })],
  ["a trailing comma", CLEAN.replace("A]", "A,]")],
  ["Bearer", CLEAN.replace("s3cret-A", "Bearer s3cret-A")],
  ["no lists", "billing:\n  Token: s3cret-A\n  Sequences: invoices, billing.*\n  Admin: Yes\n"],
])("a file with %s gives the same", (_, content) => {
  expect(read(content)).toEqual({ billing: BILLING });
});

test("a token that looks like a number stays itself, with a warning", () => {
  const warnings = [];
  const { a } = read("a:\n  tokens: [0123, 1e5]\n  sequences: []", (line) => warnings.push(line));
  expect(a.tokens).toEqual(["0123", "1e5"]);
  expect(warnings[0]).toMatch(/^--callers-file, line 2 has a guessable token/);
});

test.each(["idsPerSecond: 5000", "ids-per-second: 5_000", 'IDs_per_second: "5000"'])(
  "a quota may be written as %s",
  (line) =>
    expect(read(`${CLEAN}  ${line}`)).toEqual({ billing: { ...BILLING, idsPerSecond: 5000 } }),
);

test("callers may share a list by an anchor", () => {
  const file = "a: {tokens: s3cret-A, sequences: &own [x]}\nb: {tokens: s3cret-B, sequences: *own}";
  expect(read(file).b.sequences).toEqual(["x"]);
});

test.each([
  ["# nothing yet", /line 1: the file names no caller/],
  ["s3cret-A", /line 1: the file names no caller/],
  ["billing: s3cret-A", /line 1: a caller is "NAME:"/],
  ["```yaml\n" + CLEAN + "```", /line 1: .* Markdown/],
  [CLEAN + CLEAN, /line 5: this name or key stands twice/],
  [CLEAN + CLEAN.replace("billing", "search"), /line 6: the caller on line 1 has this token too/],
  [CLEAN.replaceAll("  ", "\t"), /line 2: .* not tabs/],
  [CLEAN.replace("tokens: [s3cret-A]", "s3cret-A: yes"), /line 2: the only keys/],
  [CLEAN.replace("  tokens: [s3cret-A]\n", ""), /line 1: its tokens are missing/],
  [CLEAN.replace(/.*sequences.*\n/, ""), /line 1: its sequences are missing/],
  [CLEAN.replace("[s3cret-A]", ""), /line 2: a token is empty/],
  [CLEAN.replace("[s3cret-A]", "s3cret-A, s3cret-B"), /line 2: a token has no spaces/],
  [CLEAN.replace("s3cret-A", "*s3cret-A"), /line 2: .* in quotes/],
  [CLEAN.replace("s3cret-A", "!s3cret-A"), /line 2: .* in quotes/],
  [CLEAN.replace("s3cret-A", "&s3cret-A"), /line 2: .* in quotes/],
  [CLEAN.replace("s3cret-A", "s3cret-é"), /line 2: a token is .* ASCII/],
  [CLEAN.replace('"billing.*"', "*"), /line 3: .* in quotes/],
  [CLEAN.replace("invoices", "Invoices"), /line 3: .* lower case/],
  [CLEAN.replace("invoices", "s3cret?"), /line 3: each of its sequences must be a/],
  ...["0", "5,000", "5.000", "5k", "s3cret-A", ""].map((quota) => [
    `${CLEAN}  idsPerSecond: ${quota}`,
    /line 5: its idsPerSecond must be a whole number/,
  ]),
  [CLEAN.replace("true", "s3cret-A"), /line 4: its admin must be true or false/],
])("%j is refused with its line, and no token", (content, message) => {
  expect(() => read(content)).toThrow(message);
  expect(() => read(content)).not.toThrow(/s3cret/);
});
