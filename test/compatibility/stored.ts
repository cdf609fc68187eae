// Fills a cluster through a release, and holds a later one to what that stored.
import { expect } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { Build, current } from "./build.js";

const DEFINITIONS = [
  { name: "orders", autoIncrement: { start: 1000n } },
  { name: "small", autoIncrement: { max: 2n ** 31n - 1n } },
  // Above 2^53, where a trip through JSON numbers would lose digits.
  { name: "huge", autoIncrement: { start: 2n ** 62n + 1n } },
  { name: "advanced", autoIncrement: {} },
  {
    name: "events",
    snowflake: {
      epoch: new Date("2015-01-01"),
      bits: { time: 41, datacenter: 0, worker: 5, counter: 7 },
      workers: "0-11,20-31",
      maxWindow: { seconds: 90n, nanos: 0 },
    },
  },
];
/** What schema 2 added. */
const laterDefinitions = (zone) => [
  { name: "tickets", ordered: { start: 100n } },
  {
    name: "yearly",
    ordered: { dated: { period: DatingPeriod.DATING_PERIOD_YEAR, zone } },
  },
  { name: "coarse", snowflake: { tick: { seconds: 0n, nanos: 10_000_000 }, counterFirst: true } },
  { name: "changed", autoIncrement: { max: 2n ** 40n, headroom: 10n ** 6n } },
  { name: "retired", autoIncrement: {} },
];
/** What schema 3 added. */
const TEMPLATED = { name: "customers", autoIncrement: {}, template: "№{secret62:11}" };
const GAPLESS = { name: "invoices", gapless: {}, template: "{scope}-{n:4}" };
const DOCUMENTS = ["a", "b", "鍵"].flatMap((key) => ["", "acme"].map((scope) => ({ scope, key })));
const UNUSED = ["advanced", "retired", "invoices"];
const FLOOR = 5_000_000n;

const listOn = ({ admin }, { schema }) =>
  admin.listSequences(schema >= 2 ? { includeRetired: true } : {});

/** Creates and uses sequences, then kills the server. Gives what a later one must agree with. */
export async function fill(release, server) {
  const released = Build.of(release);
  // Only release 0.2.0 took such a name.
  const zone = release.schema === 2 ? "Japan" : "Asia/Tokyo";
  const definitions = [DEFINITIONS, laterDefinitions(zone), [TEMPLATED, GAPLESS]]
    .slice(0, release.schema)
    .flat();
  const client = released.connect(server);
  for (const definition of definitions) await client.admin.createSequence(definition);
  if (release.schema >= 2) {
    await client.admin.updateSequence("changed", { max: 2n ** 41n, headroom: 10n ** 7n });
    await client.admin.updateSequence("retired", { retired: true });
  }
  // Never drawn from, so that only its floor remembers.
  await client.admin.advanceSequence("advanced", FLOOR);
  const ids = {};
  for (const { name } of [{ name: "default" }, ...definitions])
    if (!UNUSED.includes(name)) ids[name] = await client.nextBatch(name, 2000);
  const numbers = [];
  for (const document of release.schema >= 3 ? DOCUMENTS : [])
    numbers.push(await client.assign("invoices", document));
  const customer = release.schema >= 3 && (await client.nextText("customers"));
  const sequences = await listOn(client, release);
  const { clusterId } = await client.admin.getStatus();
  await server.kill();
  return { release, definitions, ids, numbers, customer, sequences, clusterId };
}

export async function expectWhole(server, stored) {
  const client = current.connect(server);
  expect((await client.admin.getStatus()).clusterId).toBe(stored.clusterId);
  const sequences = await listOn(client, stored.release);
  // A reservation may have been under way when they were listed, so marks may have risen since.
  const atLeast = (least) => expect.toSatisfy((value) => value >= least);
  expect(sequences).toMatchObject(
    stored.sequences.map((sequence) => ({
      ...sequence,
      highestMark: atLeast(sequence.highestMark),
      ceiling: atLeast(sequence.ceiling),
      // By default it is a share of what is left above the mark.
      ...(sequence.effectiveHeadroom && { effectiveHeadroom: atLeast(1n) }),
    })),
  );
  for (const definition of stored.definitions.filter(({ name }) => name !== "retired")) {
    expect(await client.admin.createSequence(definition)).toMatchObject({ created: false });
  }
  for (const [name, before] of Object.entries(stored.ids)) {
    const after = await client.nextBatch(name, 2000);
    expect(new Set([...before, ...after]).size, name).toBe(4000);
  }
  expect(await client.next("advanced")).toBeGreaterThan(FLOOR);
  const { customer } = stored;
  if (customer) expect(await client.toText("customers", customer.id)).toBe(customer.text);
  for (const [at, entry] of stored.numbers.entries())
    expect(await client.assign("invoices", DOCUMENTS[at])).toMatchObject(entry);
}
