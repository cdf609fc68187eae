// The check digits of random texts, against python-stdnum, which shares no code with ours.
import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createTemplate } from "../../client/codec/index.js";
import { inVenv } from "./built.js";

const VALIDATE = `
import json, re, sys
from stdnum import ean, iso11649, luhn

digits = lambda text: re.sub(r"[^0-9]", "", text)
CHECKS = {
    "luhn": lambda text: luhn.is_valid(digits(text)),
    "gs1": lambda text: ean.calc_check_digit(digits(text)[:-1]) == text[-1],
    "ean": ean.is_valid,
    "rf": iso11649.is_valid,
}
print(json.dumps([case for case in json.load(sys.stdin) if not CHECKS[case["kind"]](case["text"])]))
`;

test("random texts are valid by Luhn, GS1 and ISO 11649", () => {
  const word = (units, maxLength) => fc.string({ unit: fc.constantFrom(...units), maxLength });
  const anyCase = fc.record({
    kind: fc.constantFrom("luhn", "gs1", "ean", "rf"),
    literal: word("0159AZx-/", 4),
    scope: word("0123456789ABXYZabz", 5),
    id: fc.bigInt(1n, 99_999n),
    date: fc.date({
      min: new Date("2000-01-01"),
      max: new Date("2099-12-31"),
      noInvalidDate: true,
    }),
  });
  const cases = fc.sample(anyCase, 2000).map(({ kind, literal, scope, id, date }) => {
    const body = `${literal}{scope}{doc_yy}{doc_mm}{doc_dd}{n:5}`;
    const template =
      { rf: `{rf}${body}`, ean: "2{doc_yy}{doc_mm}{doc_dd}{n:5}{gs1}" }[kind] ?? `${body}{${kind}}`;
    const { format } = createTemplate({ strategy: "gapless", template, max: 99_999n });
    return { kind, text: format(id, { scope, date: date.toISOString().slice(0, 10) }) };
  });
  const typos = [
    { kind: "luhn", text: "1234000018" },
    { kind: "rf", text: "RF19539007547034" },
  ];
  const input = JSON.stringify([...cases, ...typos]);
  expect(JSON.parse(execFileSync(inVenv("python"), ["-c", VALIDATE], { input }))).toEqual(typos);
});
