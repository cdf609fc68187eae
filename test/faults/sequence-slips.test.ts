// Slips in creating and advancing sequences, and numbers spent by failing calls, on real processes.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { DatingPeriod } from "../../proto/index.js";
import { connect, Fleet, PATIENT, times } from "../support/fleet.js";
import { stubsOf } from "../support/in-process.js";
import { markOn } from "../support/nodes.js";
import { sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { defer, until } from "../support/resources.js";
import { UNWRITABLE } from "../support/sickness.js";

const INT32 = 2n ** 31n - 1n;
const YEAR = BigInt(new Date().getUTCFullYear());
const dated = (zone = "UTC") => ({
  dated: { period: DatingPeriod.DATING_PERIOD_YEAR, zone, digits: 4 },
});

describe.skipIf(!programs.postgres)("on three nodes", () => {
  let fleet;
  let admin;
  let client;
  const onEveryNode = (text, values) =>
    Promise.all(fleet.urls.map((url) => sql(url, text, values)));
  const failureOf = (call) =>
    call.then(
      () => "it succeeded",
      ({ message }) => message,
    );

  beforeAll(async () => {
    fleet = await Fleet.start({ nodes: 3, servers: 1, sequences: [] });
    client = connect(fleet.servers, PATIENT);
    ({ admin } = client);
  });
  beforeEach(async () => {
    await fleet.revive();
    await until(async () => (await admin.getStatus()).nodes.every(({ problem }) => !problem));
  });

  test("a counter without its date is refused, with the ID that was meant", async () => {
    await admin.createSequence({ name: "yearly", ordered: dated() });
    await expect(admin.advanceSequence("yearly", 347n)).rejects.toThrow(`such as ${YEAR}0347;`);
    await admin.advanceSequence("yearly", BigInt(`${YEAR - 1n}0900`));
    await admin.advanceSequence("yearly", BigInt(`${YEAR}0347`));
    expect(await client.next("yearly")).toBe(BigInt(`${YEAR}0348`));
  });

  test("a jump that leaves under a tenth must be confirmed, but not again", async () => {
    const past = 9223372036854775806n;
    await admin.createSequence({ name: "jumpy", ordered: {} });
    await expect(admin.advanceSequence("jumpy", past)).rejects.toThrow(/under a tenth.*--yes/);
    expect(await client.next("jumpy")).toBe(1n);
    await admin.advanceSequence("jumpy", past, { confirmJump: true });
    await admin.advanceSequence("jumpy", past);
    expect(await client.next("jumpy")).toBe(past + 1n);
  });

  test("a dry run gives the real one's answer, and changes nothing", async () => {
    await admin.createSequence({ name: "dry", ordered: dated() });
    const both = async (past) => [
      await failureOf(admin.advanceSequence("dry", past, { dryRun: true })),
      await failureOf(admin.advanceSequence("dry", past)),
    ];
    for (const past of [BigInt(`${YEAR + 1n}0001`), 347n, BigInt(`${YEAR}9990`)]) {
      const [dry, real] = await both(past);
      expect([dry, real]).toEqual([real, expect.stringContaining(String(past))]);
    }
    const past = BigInt(`${YEAR}0100`);
    expect((await admin.advanceSequence("dry", past, { dryRun: true })).highestMark).toBe(past);
    await admin.createSequence({ name: "unborn", ordered: {} }, { dryRun: true });
    await expect(admin.getSequence("unborn")).rejects.toThrow(/no sequence/);
    expect(await client.next("dry")).toBe(BigInt(`${YEAR}0001`));

    await fleet.nodes[2].stop();
    expect(await both(past)).toEqual(Array(2).fill(expect.stringMatching(/needs every node/)));
  });

  test("creating with past starts above it, and is safe to repeat", async () => {
    const create = () => admin.createSequence({ name: "moved", ordered: {} }, { past: 500n });
    expect((await create()).created).toBe(true);
    expect(await client.next("moved")).toBe(501n);
    expect((await create()).created).toBe(false);
    expect(await client.next("moved")).toBe(502n);
    const flakes = { name: "flakes", snowflake: {} };
    await expect(admin.createSequence(flakes, { past: 5n })).rejects.toThrow(/cannot be advanced/);
    expect((await admin.createSequence(flakes, { past: 0n })).created).toBe(true);
  });

  test("creating as at first names what has changed since", async () => {
    const first = { name: "grown", autoIncrement: { max: 1000n } };
    await admin.createSequence(first);
    await admin.updateSequence("grown", { max: 5000n });
    expect((await admin.createSequence(first)).changedSince).toBe("--max 5000");
  });

  test("a headroom above a quarter of the range is refused, and a stored one is cut to that", async () => {
    const headroom = 10_000_000_000n;
    const small = { name: "small", autoIncrement: { max: INT32, headroom } };
    await expect(admin.createSequence(small)).rejects.toThrow(/at most 536870911, a quarter/);
    await admin.createSequence({ ...small, autoIncrement: { max: INT32 } });
    await expect(admin.updateSequence("small", { headroom })).rejects.toThrow(/a quarter/);

    await onEveryNode(
      "UPDATE ticketd.sequences SET definition = definition || $1 WHERE name = 'small'",
      [{ headroom: String(headroom) }],
    );
    expect((await admin.createSequence(small)).created).toBe(false);
    expect((await admin.advanceSequence("small", 0n)).ceiling).toBe(INT32 / 4n);

    const ceilings = "proposed_ceiling = $1, granted_ceiling = $1";
    await onEveryNode(`UPDATE ticketd.sequences SET ${ceilings} WHERE name = 'small'`, [INT32]);
    await fleet.command("migrate");
    await client.next("small");
    await until(async () => {
      const rows = await onEveryNode("SELECT * FROM ticketd.sequences WHERE name = 'small'");
      return rows.every(([row]) => row.granted_ceiling > 0 && row.proposed_ceiling < INT32 / 3n);
    });
  });

  test.each(["BST", "EST", "+09:00", "Etc/GMT+9"])("%s is no zone for a new sequence", (zone) =>
    expect(admin.createSequence({ name: "zoned", ordered: dated(zone) })).rejects.toThrow(
      /Area\/City/,
    ),
  );

  test("a sequence that was created with BST is still found, and a bad zone stops no other", async () => {
    await admin.createSequence({ name: "dhaka", ordered: dated("Asia/Dhaka") });
    expect((await admin.createSequence({ name: "dhaka", ordered: dated("BST") })).created).toBe(
      false,
    );

    await admin.createSequence({ name: "mars", ordered: dated() });
    const setZone = (zone) =>
      onEveryNode(
        "UPDATE ticketd.sequences SET definition = jsonb_set(definition, '{dated,zone}', $1) WHERE name = 'mars'",
        [JSON.stringify(zone)],
      );
    await admin.createSequence({ name: "nearly-spent", ordered: { max: 10n } });
    await client.nextBatch("nearly-spent", 10);
    await setZone("Mars/Olympus");
    defer(() => setZone("UTC"));
    await expect(client.next("mars")).rejects.toThrow(/Mars\/Olympus/i);
    const { stdout, stderr } = await fleet.tryCommand("check");
    expect(stdout + stderr).toMatch(/"mars" cannot be served[^]*"nearly-spent" has/);
    expect((await admin.getStatus()).sequences.length).toBeGreaterThan(0);
  });

  test("after five seconds of use, both kinds of reserve hold over a minute", async () => {
    await admin.createSequence({ name: "young", autoIncrement: {} });
    const names = ["young", "default"];
    for (const endMs = Date.now() + 5000; Date.now() < endMs; await sleep(100))
      await Promise.all(names.map((name) => client.nextBatch(name, 30)));
    await Promise.all(fleet.nodes.map((node) => node.stop()));
    expect(await client.nextBatch("young", 300 * 60)).toHaveLength(300 * 60);
    const { sequences } = await admin.getStatus();
    expect(sequences.find(({ name }) => name === "default").reserveSeconds).toBeGreaterThan(60);
  });

  test.each(["read-only", "full"])(
    "with one node down and one %s, callers that retry spend only the round in flight",
    async (sickness) => {
      const sequence = `retried-${sickness}`;
      const { call } = stubsOf(fleet.servers[0]);
      await admin.createSequence({ name: sequence, ordered: dated() });
      const first = await client.next(sequence);
      await fleet.nodes[2].stop();
      const cure = await UNWRITABLE[sickness](fleet.nodes[1]);
      try {
        await until(async () => (await call("next", { sequence })).reason === "NO_MAJORITY");
        const before = await markOn(fleet.urls[0], sequence);
        await times(20, async () => {
          for (let retry = 0; retry < 10; retry++)
            expect((await call("next", { sequence })).reason).toBe("NO_MAJORITY");
        });
        expect(await markOn(fleet.urls[0], sequence)).toBe(before);
        const { sequences } = await admin.getStatus();
        expect(sequences.find(({ name }) => name === sequence).problem).toMatch(/needs 2 of 3/);
      } finally {
        await cure();
      }
      expect((await until(() => client.next(sequence))) - first).toBeLessThan(20n);
    },
  );

  test("a deploy script's advance leaves a closed sequence closed, and so does too low a reopening", async () => {
    await admin.createSequence({ name: "invoices", ordered: {} });
    await admin.advanceSequence("invoices", 1000n);
    await client.nextBatch("invoices", 50);
    await until(async () => (await markOn(fleet.urls[0], "invoices")) === 1050n);
    await Promise.all(fleet.nodes.slice(1).map((node) => node.stop()));
    await fleet.setUrls(fleet.urls.slice(0, 1));
    await fleet.command("node", "remove", "2", "3", "--force", "--yes");

    const closed = { reason: "SEQUENCE_CLOSED" };
    expect((await until(() => admin.advanceSequence("invoices", 1000n))).closed).toBe(true);
    await expect(client.next("invoices")).rejects.toMatchObject(closed);
    const reopen = (past) => admin.advanceSequence("invoices", past, { reopen: true });
    await expect(reopen(1000n)).rejects.toThrow(/known to have reached 1050/);
    await expect(client.next("invoices")).rejects.toMatchObject(closed);
    await reopen(1150n);
    expect(await client.next("invoices")).toBe(1151n);
  });
});
