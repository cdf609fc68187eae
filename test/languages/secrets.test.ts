// A template's secrets, against an FF1 that shares no code with ours: fastfpe, which is in Rust.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createTemplate } from "../../client/codec/index.js";
import { MAX_ID } from "../../client/common/limits.js";
import { ROOT } from "../support/programs.js";

const PYTHON = join(ROOT, "node_modules/.cache/ticketd-python/bin/python");

/** Written from docs/text.md alone. */
const ENCRYPT = `
import json, string, sys
from fastfpe import ff1

ALPHABETS = {62: string.digits + string.ascii_letters, 32: "0123456789ABCDEFGHJKMNPQRSTVWXYZ"}
for case in json.load(sys.stdin.buffer):
    radix, number = case["radix"], int(case["id"])
    alphabet = ALPHABETS[radix]
    digits = "".join(alphabet[number // radix**at % radix] for at in reversed(range(case["width"])))
    tweak = (case["period"] + case["scope"]).encode()
    print(ff1.encrypt(case["secret"], tweak.hex(), alphabet, digits))
`;

test("secrets are NIST's FF1, in every width, key size, scope and period", () => {
  const bytes = fc
    .constantFrom(16, 24, 32)
    .chain((n) => fc.uint8Array({ minLength: n, maxLength: n }));
  const anyCase = fc.record({
    radix: fc.constantFrom(32, 62),
    // fastfpe keeps to NIST's minimum of a million values.
    width: fc.integer({ min: 4, max: 32 }),
    id: fc.bigInt(0n, MAX_ID),
    secret: bytes.map((key) => Buffer.from(key).toString("hex")),
    scope: fc.string({ unit: fc.constantFrom(..."aZ0 -é😀"), maxLength: 32, size: "max" }),
    period: fc.constantFrom("", "2000-01-01", "2026-04-01"),
  });
  const cases = fc.sample(anyCase, 1000).map((one) => ({
    ...one,
    id: String(one.id % BigInt(one.radix) ** BigInt(one.width)),
  }));
  const ours = cases.map(({ radix, width, id, secret, scope, period }) => {
    const template = `{secret${radix}:${width}}${period && "{yy}{mm}"}`;
    const dated = period ? { period: "month" } : undefined;
    const sequence = { strategy: "gapless", template, start: 0n, max: BigInt(id), dated };
    return createTemplate(sequence, { secret })
      .format(BigInt(id), { scope, period })
      .slice(0, width);
  });
  const theirs = execFileSync(PYTHON, ["-c", ENCRYPT], { input: JSON.stringify(cases) });
  expect(ours).toEqual(theirs.toString().trim().split("\n"));
});
