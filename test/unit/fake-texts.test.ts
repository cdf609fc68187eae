import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { EntryKind } from "../../client/index.js";
import { createFakeClient } from "../../client/testing/index.js";
import { optionsOf, VECTORS } from "../vectors/texts.js";

function fake(...sequences) {
  const client = createFakeClient({ sequences });
  onTestFinished(() => client.close());
  return client;
}

const reasonOf = (call) => call.then(String, ({ reason }) => reason);
const MONTHLY = optionsOf("s", {
  strategy: "gapless",
  dated: "year",
  template: "{doc_yyyy}{doc_mm}-{n}",
});

afterEach(() => vi.useRealTimers());

test.each(VECTORS.texts)("$sequence.template gives $text", async (vector) => {
  const {
    sequence,
    call: { now, ...call },
    number,
    text,
    date,
    period,
  } = vector;
  if (now) vi.useFakeTimers({ now: new Date(now) });
  const client = fake(optionsOf("s", sequence));
  if (sequence.strategy !== "gapless")
    return expect(await client.nextText("s")).toEqual({ id: BigInt(number), text });
  const entry = await client.assign("s", { key: "k", ...call });
  expect([entry.number, entry.text, entry.date, entry.period]).toEqual([
    BigInt(number),
    text,
    date,
    period,
  ]);
});

test.each(VECTORS.refusedCalls)(
  "$sequence.template refuses $call",
  async ({ sequence, call, reason }) => {
    const client = fake(optionsOf("s", sequence));
    expect(await reasonOf(client.assign("s", { key: "k", ...call }))).toBe(reason);
    expect((await client.listNumbersPage("s")).entries).toEqual([]);
  },
);

test.each(VECTORS.refusedTemplates)("$sequence.template is refused", ({ sequence, reason }) => {
  expect(() => fake(optionsOf("s", sequence))).toThrow(expect.objectContaining({ reason }));
});

test("a retry gets the stored date, and the last number is the highest", async () => {
  const client = fake(MONTHLY);
  const assign = (key, date) => client.assign("s", { key, date });
  expect(await reasonOf(client.lastNumber("s", { date: "2026-01-01" }))).toBe("UNKNOWN_NUMBER");
  await assign("a", "2026-03-09");
  await assign("b", "2026-04-02");
  expect(await assign("a", "2026-12-01")).toMatchObject({ text: "202603-1", date: "2026-03-09" });
  expect((await client.lastNumber("s", { date: "2026-01-01" })).text).toBe("202604-2");
});

test("imported keys keep their numbers", async () => {
  const client = fake(MONTHLY);
  const date = "2026-03-09";
  const add = (key, number, options) =>
    client.admin.importNumbers("s", [{ key, number, date }], options);
  await add("dry", 9n, { dryRun: true });
  expect([(await add("old", 3n)).imported, (await add("old", 3n)).imported]).toEqual([1, 0]);
  expect([await reasonOf(add("old", 4n)), await reasonOf(add("other", 3n))]).toEqual([
    "KEY_REUSED",
    "KEY_REUSED",
  ]);
  expect(await client.assign("s", { key: "old", date })).toMatchObject({
    number: 3n,
    imported: true,
  });
  await client.assign("s", { key: "new", date });
  expect((await client.listNumbersPage("s")).entries).toMatchObject([
    { kind: EntryKind.ENTRY_KIND_ADVANCED, firstNumber: 1n, number: 2n },
    { key: "old", text: "202603-3" },
    { key: "new", number: 4n },
  ]);
});

test("an import of several requests is taken whole", async () => {
  const client = fake({ name: "s", gapless: {} });
  const rows = Array.from({ length: 2500 }, (_, at) => ({ key: `k${at}`, number: BigInt(at + 1) }));
  expect((await client.admin.importNumbers("s", rows)).imported).toBe(2500);
  expect((await client.assign("s", { key: "new" })).number).toBe(2501n);
});

test("in an outage every call fails at once and takes nothing, with every timer faked", async () => {
  vi.useFakeTimers();
  const client = fake("orders", MONTHLY);
  const calls = () => [
    client.next("orders"),
    client.assign("s", { key: "a" }).then(({ number }) => number),
    client.admin.getSequence("orders").then(({ name }) => name),
  ];
  client.setOutage(true);
  for (let round = 0; round < 30; round++)
    expect(await Promise.all(calls().map(reasonOf))).toEqual(Array(3).fill("NO_SERVER"));
  client.setOutage(false);
  expect(await Promise.all(calls())).toEqual([1n, 1n, "orders"]);
});
