import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDirectory } from "../../support/resources.js";
import { judge } from "./judge.js";

test("the judge finds a repeat across clients, within its sequence only, past a torn write", () => {
  const records = tempDirectory();
  const record = (name, ...ids) => appendFileSync(join(records, name), BigInt64Array.from(ids));
  const high = 2n ** 62n;
  record("0.orders", 1n, high, high + 1n);
  record("1.orders", high + 2n, high);
  record("1.events", 1n, high);
  appendFileSync(join(records, "1.events"), "cut");
  expect(judge(records, "orders")).toEqual({ ids: 5, repeats: 1 });
  expect(judge(records, "events")).toEqual({ ids: 2, repeats: 0 });
});
