import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { decodeSnowflake } from "../../client/codec/index.js";
import { DatingPeriod } from "../../client/index.js";
import { createFakeClient } from "../../client/testing/index.js";
import { isIncreasing } from "../support/ledger.js";

const { DATING_PERIOD_DAY, DATING_PERIOD_YEAR } = DatingPeriod;
const INVOICES = {
  name: "invoices",
  gapless: { dated: { period: DATING_PERIOD_YEAR, yearStarts: "04-01", dayStarts: "04:00" } },
  template: "{yyyy}-{yy_end}/{n:4}",
};

function fake(...sequences) {
  const client = createFakeClient({ sequences });
  onTestFinished(() => client.close());
  return client;
}

const reasonOf = (call) => call.then(String, ({ reason }) => reason);

afterEach(() => vi.useRealTimers());

test("counts from the start to the maximum, for calls and caches", async () => {
  const client = fake("orders", { name: "seats", autoIncrement: { start: 7n, max: 9n } });
  expect([await client.next("orders"), await client.nextBatch("orders", 2)]).toEqual([
    1n,
    [2n, 3n],
  ]);
  expect(await client.prefetch("orders").next()).toBe(4n);
  const seats = await Promise.all([1, 2, 3, 4].map(() => reasonOf(client.next("seats"))));
  expect(seats).toEqual(["7", "8", "9", "SEQUENCE_EXHAUSTED"]);
});

test("follows a test's clock, with every timer faked", async () => {
  vi.useFakeTimers({ now: new Date("2027-03-31T16:00:00Z") });
  const dated = { period: DATING_PERIOD_DAY, zone: "Asia/Seoul", digits: 3 };
  const client = fake({ name: "tickets", ordered: { dated } }, INVOICES);
  const ids = await client.nextBatch("default", 5000);
  expect(isIncreasing(ids)).toBe(true);
  expect(decodeSnowflake(ids[0]).time).toEqual(new Date());
  expect(await client.decode("default", ids[4097])).toMatchObject({ worker: 0, counter: 1 });
  expect(await client.next("tickets")).toBe(20270401001n);
  vi.setSystemTime(new Date("2027-04-01T03:59:00Z"));
  expect((await client.assign("invoices", { key: "a" })).text).toBe("2026-27/0001");
  vi.advanceTimersByTime(60_000);
  expect((await client.assign("invoices", { key: "b" })).text).toBe("2027-28/0001");
});

test("keeps a ledger", async () => {
  const client = fake(INVOICES);
  const assign = (key, scope, date = "2027-03-31") =>
    client.assign("invoices", { key, scope, date });
  const entries = await Promise.all([assign("a", "z"), assign("b", "z"), assign("a", "y")]);
  expect(entries.map(({ number }) => number)).toEqual([1n, 2n, 1n]);
  expect(await assign("b", "z")).toEqual(entries[1]);
  expect(await reasonOf(assign("b", "z", "2027-04-01"))).toBe("KEY_REUSED");
  const find = (by) => client.findNumber("invoices", { scope: "z", date: "2026-05-01", ...by });
  expect([await find({ key: "b" }), await find({ number: 2n })]).toEqual([entries[1], entries[1]]);
  expect(await reasonOf(find({ number: 3n }))).toBe("UNKNOWN_NUMBER");
  await Promise.all(Array.from({ length: 1500 }, (_, at) => assign(`k${at}`, "y")));
  const listed = [];
  for await (const { scope, number } of client.listNumbers("invoices")) listed.push(scope + number);
  expect([listed.length, listed[1500], listed.at(-1)]).toEqual([1503, "y1501", "z2"]);
});

test("writes and reads texts, with a template or without", async () => {
  const client = fake("orders", { name: "cus", autoIncrement: {}, template: "cus_{secret62:11}" });
  const { id, text } = await client.nextText("cus");
  expect(text).toMatch(/^cus_\w{11}$/);
  expect(await client.parseText("cus", text)).toEqual({ id, scope: "", period: undefined });
  expect(await client.toText("cus", id)).toBe(text);
  expect(await reasonOf(client.parseText("cus", "cus_"))).toBe("INVALID_ID");
  expect(await client.nextText("orders")).toEqual({ id: 1n, text: "1" });
});

test("refuses what a server would, and says what it lacks", async () => {
  const client = fake("orders", INVOICES, { name: "tickets", ordered: {} });
  const calls = [
    client.next("nope"),
    client.next("invoices"),
    client.assign("orders", { key: "a" }),
    client.prefetch("tickets").next(),
    client.admin.createSequence({ name: "orders", ordered: {} }),
  ];
  expect(await Promise.all(calls.map(reasonOf))).toEqual([
    "UNKNOWN_SEQUENCE",
    ...Array(3).fill("WRONG_STRATEGY"),
    "DEFINITION_DIFFERS",
  ]);
  expect((await client.admin.createSequence(INVOICES)).created).toBe(false);
  expect((await client.admin.listSequences()).map(({ name }) => name)).toContain("default");
  await expect(client.admin.getStatus()).rejects.toThrow(/no GetStatus. Use startServer/);
  expect(() => createFakeClient({ sequence: [] })).toThrow(/Did you mean sequences/);
  expect(() => fake({ name: "a", gapless: {}, template: "{nope}" })).toThrow(/nope/);
});
