// Gapless numbers and texts through the client, on a real server.
import { beforeAll, describe, expect, test } from "vitest";
import { DatingPeriod } from "../../client/index.js";
import { createFakeClient } from "../../client/testing/index.js";
import { Fleet, times } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";

const dated = { period: DatingPeriod.DATING_PERIOD_YEAR, yearStarts: "04-01" };
const sequences = [
  { name: "invoices", gapless: { dated }, template: "{yyyy}-{yy_end}/{n:4}" },
  { name: "moved", gapless: { max: 1000n } },
  { name: "customers", ordered: {}, template: "cus_{base32:4}{check}" },
];

/** What an application sees of some calls. */
async function story(client) {
  const seen = [];
  const note = (call) =>
    call.then(
      (value) => seen.push(value.assignedAt ? { ...value, assignedAt: 0, caller: 0 } : value),
      ({ reason }) => seen.push(reason),
    );
  const place = { scope: "acme", date: "2027-03-31" };
  for (const key of ["a", "b", "a"]) await note(client.assign("invoices", { key, ...place }));
  for (const key of ["a", "c"])
    await note(client.assign("invoices", { ...place, key, date: "2027-04-01" }));
  for (const by of [{ key: "b" }, { number: 2n }, { number: 3n }]) {
    await note(client.findNumber("invoices", { ...by, ...place }));
  }
  for await (const { text } of client.listNumbers("invoices", { scope: "acme" })) seen.push(text);
  await note(client.toText("invoices", { id: 7n, scope: "acme", period: "2026-04-01" }));
  await note(client.parseText("invoices", " 2026-27/0007", { scope: "acme" }));
  await note(times(2, () => client.nextText("customers")));
  await note(client.parseText("customers", "cus_nope"));
  await note(client.next("invoices"));
  await note(client.assign("customers", { key: "a" }));
  return seen;
}

describe.skipIf(!programs.postgres)("on a real server", () => {
  let client;
  beforeAll(async () => {
    ({ client } = await (await Fleet.within([await Postgres.create()], { sequences })).serve());
  });

  test("an application sees what it sees of the fake", async () => {
    const seen = await story(client);
    expect(seen.slice(0, 4)).toMatchObject([
      { number: 1n, text: "2026-27/0001", period: "2026-04-01" },
      { number: 2n },
      { number: 1n },
      "KEY_REUSED",
    ]);
    expect(await story(createFakeClient({ sequences }))).toEqual(seen);
  });

  test("lists that outgrow a request are split", async () => {
    const scope = "s".repeat(128);
    const key = (at) => `${at}`.padEnd(255, "k");
    await times(1100, (at) =>
      client.assign("invoices", { key: key(at), scope, date: "2026-05-01" }),
    );
    const listed = [];
    for await (const { number } of client.listNumbers("invoices", { scope })) listed.push(number);
    expect(listed).toEqual(Array.from({ length: 1100 }, (_, at) => BigInt(at + 1)));
    const ids = listed.map((id) => ({ id, scope, period: "2026-04-01" }));
    expect((await client.toTexts("invoices", ids)).at(-1)).toBe("2026-27/1100");
  });

  test("a bad row late in a long list is named before anything changes", async () => {
    const rows = Array.from({ length: 1500 }, (_, at) => ({ scope: `t${at}`, past: 10n }));
    const bad = rows.with(1200, { scope: "t1200", past: 5000n });
    await expect(client.admin.advanceNumbers("moved", bad)).rejects.toThrow(/^row 1201: /);
    expect(await client.admin.advanceNumbers("moved", rows)).toMatchObject({ advanced: 1500 });
    expect((await client.assign("moved", { key: "k", scope: "t1499" })).number).toBe(11n);
  });
});
