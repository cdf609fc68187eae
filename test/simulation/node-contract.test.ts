// One suite for the simulated node and for Postgres, so that they cannot drift apart.
import { beforeAll, describe, expect, test } from "vitest";
import { MAX_ID } from "../../client/common/limits.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import {
  activate,
  block,
  doubled,
  invoices,
  membership,
  orders,
  record,
  recovered,
  seen,
  window,
} from "./memory/contract-cluster.js";
import { FIRST_INSTANCE, memoryNode, NOW, postgresNode } from "./memory/contract.js";

let postgres;
beforeAll(async () => void (postgres = programs.postgres && (await Postgres.create())));

const activeNode = async (kind, ...as) =>
  activate(kind === "memory" ? memoryNode() : await postgresNode(postgres), ...as);

const receipt = (sequence, slot, mark) => ({ nodeId: "me", sequence, slot, mark });
const round = { ...block, definition: invoices, limit: 1000n, notBeforeMs: 0 };

describe.each(programs.postgres ? ["memory", "postgres"] : ["memory"])("a node in %s", (kind) => {
  test("reserves its own offset, above every mark and above the server's last block", async () => {
    const node = await activeNode(kind);
    expect(await node.reserveBlock(block)).toEqual({
      first: 2n,
      count: 10,
      ceiling: 1000n,
      receipt: receipt("orders", 2, 20n),
    });
    expect(await node.reserveBlock(block)).toMatchObject({ first: 22n });
    await node.witness(seen);
    expect(await node.reserveBlock(block)).toMatchObject({ first: 102n });
    expect(await node.reserveBlock({ ...block, above: 500n })).toMatchObject({ first: 502n });
  });

  test("stops at the granted ceiling, whatever is proposed, and at the maximum", async () => {
    const node = await activeNode(kind);
    await node.merge({ membership, sequences: [record(orders, 0n, { proposed: MAX_ID })] });
    expect(await node.reserveBlock({ ...block, above: 995n })).toMatchObject({
      first: 996n,
      count: 3,
    });
    expect(await node.reserveBlock(block)).toEqual({ refused: "ceiling" });
    await node.merge({ membership, sequences: [record(orders, MAX_ID)] });
    const last = await node.reserveBlock({ ...block, above: MAX_ID - 2n });
    expect(last).toMatchObject({ first: MAX_ID - 1n, count: 1 });
    expect(await node.reserveBlock(block)).toEqual({ refused: "exhausted", highest: MAX_ID - 1n });
  });

  test("as a witness gives the previous mark, and never lowers one", async () => {
    const node = await activeNode(kind);
    expect(await node.witness(seen)).toEqual({
      previous: 0n,
      floor: 0n,
      receipt: receipt("orders", 1, 101n),
    });
    expect(await node.witness({ ...seen, mark: 7n })).toEqual({ previous: 101n, floor: 0n });
    expect(await node.witness(seen)).toEqual({ previous: 101n, floor: 0n });
  });

  test("refuses a server with an older membership, and takes no ceiling from a newer", async () => {
    const node = await activeNode(kind);
    await node.witness({ ...seen, membership: doubled, ceiling: 5000n });
    expect(await node.reserveBlock(block)).toMatchObject({ ceiling: 1000n });
    await node.adopt({ membership: doubled });
    expect(await node.witness(seen)).toEqual({ refused: "membership" });
    expect(await node.reserveBlock(block)).toEqual({ refused: "membership" });
    expect(await node.adopt({ membership })).toEqual({ refused: "membership" });
  });

  test("gives each of its worker numbers once until its window has passed", async () => {
    const node = await activeNode(kind);
    for (const worker of [0, 2, 4]) expect(await node.takeWindow(window)).toMatchObject({ worker });
    expect(await node.takeWindow(window)).toEqual({ refused: "no-free-worker" });
    await node.setClock(NOW + 9001);
    const later = { ...window, startMs: NOW + 9001, endMs: NOW + 20_000 };
    expect(await node.takeWindow(later)).toEqual({
      worker: 0,
      busy: [0],
      receipt: receipt("events", 0, BigInt(later.endMs)),
    });
    const extension = { ...later, worker: 0, heldEndMs: window.endMs };
    expect(await node.extendWindow(extension)).toEqual({ refused: "not-held" });
    expect(await node.extendWindow({ ...extension, worker: 2 })).toMatchObject({ worker: 2 });
  });

  test("refuses a window that is out of line with its clock", async () => {
    const node = await activeNode(kind);
    for (const wrong of [
      { startMs: NOW + 5001 },
      { startMs: NOW - 5001 },
      { endMs: NOW + 25_001 },
    ]) {
      expect(await node.takeWindow({ ...window, ...wrong })).toEqual({ refused: "clock" });
    }
  });

  test("at a lost offset keeps its worker numbers closed", async () => {
    const node = await activeNode(kind, "heir", recovered);
    const at = (startMs) => ({ ...window, membership: recovered, startMs, endMs: startMs + 1000 });
    await node.setClock(NOW + 30_000);
    expect(await node.takeWindow(at(NOW + 30_000))).toEqual({ refused: "closed" });
    expect(await node.takeWindow(at(NOW + 30_001))).toMatchObject({ worker: 2 });
  });

  test("that holds less than a receipt shows is fenced for good, and cannot be resumed", async () => {
    const node = await activeNode(kind);
    const held = (await node.reserveBlock(block)).receipt;
    expect((await node.showReceipt(held)).enrollment.fenced).toBe(false);
    expect(
      (await node.showReceipt({ ...held, nodeId: "peer", mark: 999n })).enrollment.fenced,
    ).toBe(false);
    await node.showReceipt({ ...held, mark: held.mark + 1n, instance: "a copy" });
    expect((await node.describe()).enrollment.fenced).toBe(false);
    await node.showReceipt({ ...held, mark: held.mark + 1n, instance: FIRST_INSTANCE });
    expect((await node.describe()).enrollment).toMatchObject({ fenced: true, forgot: true });
    expect(await node.reserveBlock(block)).toEqual({ refused: "unfit" });
    expect(await node.resume({ nodeId: "me", membership })).toEqual({ refused: "unfit" });
    expect(await node.setTrust({ membership, trusted: true })).toEqual({ refused: "unfit" });
  });

  test("takes nothing for a request that cannot fit", async () => {
    const node = await activeNode(kind);
    const request = { ...block, above: MAX_ID - 10n, needed: 6 };
    expect(await node.reserveBlock(request)).toEqual({
      refused: "exhausted",
      highest: MAX_ID - 10n,
    });
    expect(await node.reserveBlock(block)).toMatchObject({ first: 2n });
  });

  test("once fenced neither reserves nor witnesses", async () => {
    const node = await activeNode(kind);
    await node.fence();
    expect((await node.describe()).enrollment.fenced).toBe(true);
    expect(await node.reserveBlock(block)).toEqual({ refused: "unfit" });
    expect(await node.takeWindow(window)).toEqual({ refused: "unfit" });
    expect(await node.witness(seen)).toEqual({ refused: "unfit" });
  });

  test("tells a server that expects an earlier instance only which it is", async () => {
    const node = await activeNode(kind);
    const ahead = { ...receipt("orders", 2, 999n), instance: FIRST_INSTANCE };
    const stale = node.expecting({ instance: FIRST_INSTANCE, receipts: { me: ahead } });
    const instance = await node.restart();
    const outdated = { membership: doubled };
    expect([
      await stale.reserveBlock({ ...block, ...outdated }),
      await stale.takeWindow(window),
      await stale.grantRound({ ...round, instance: FIRST_INSTANCE }),
      await stale.grantRound({ ...round, instance }),
      await stale.witness(seen),
      await stale.readSequences({ names: ["orders"] }),
    ]).toEqual(Array(6).fill({ met: instance }));
    expect(await stale.describe()).toMatchObject({
      instance,
      enrollment: { fenced: false, confirmed: false, lacksReceipt: false },
    });

    const fresh = node.expecting({ instance });
    const refused = { refused: "restarted" };
    const confirmation = { membership, afterMs: 0, compared: false };
    expect(await fresh.grantRound({ ...round, instance: FIRST_INSTANCE })).toEqual(refused);
    expect(await fresh.confirm({ ...confirmation, instance: FIRST_INSTANCE })).toEqual(refused);
    expect(await fresh.grantRound({ ...round, instance })).toMatchObject({ first: 1n });
    await fresh.confirm({ ...confirmation, instance });
    expect((await fresh.describe()).enrollment.confirmed).toBe(true);
  });

  test.each([
    ["reserveBlock", block],
    ["witness", seen],
  ])("is fenced after a restart by the receipt that comes with %s", async (method, request) => {
    const node = await activeNode(kind);
    const held = { ...(await node.reserveBlock(block)).receipt, instance: FIRST_INSTANCE };
    const instance = await node.restart();
    const showing = (mark) => node.expecting({ instance, receipts: { me: { ...held, mark } } });
    expect(await showing(held.mark)[method](request)).toHaveProperty("receipt");
    expect(await showing(999n)[method](request)).toEqual({ refused: "unfit" });
    expect((await node.describe()).enrollment).toMatchObject({ fenced: true, forgot: true });
  });

  test("refuses a copy's receipt without being fenced, once it has been compared", async () => {
    const node = await activeNode(kind);
    const receipts = { me: { ...receipt("orders", 2, 999n), instance: "a copy" } };
    const server = node.expecting({ instance: FIRST_INSTANCE, receipts });
    expect(await server.reserveBlock(block)).toEqual({ refused: "unfit" });
    expect((await server.describe()).enrollment).toMatchObject({
      fenced: false,
      lacksReceipt: true,
    });
    expect(await node.reserveBlock(block)).toMatchObject({ first: 2n });
  });

  test("serves a caller of schema 3, and none of schema 2", async () => {
    const node = await activeNode(kind);
    const requests = { reserveBlock: block, witness: seen, adopt: {}, resume: { nodeId: "me" } };
    for (const [method, request] of Object.entries(requests)) {
      const from = (schemaVersion) => node[method]({ membership, ...request, schemaVersion });
      expect(await from(2), method).toEqual({ refused: "unfit" });
      expect(await from(3), method).not.toHaveProperty("refused");
    }
  });
});
