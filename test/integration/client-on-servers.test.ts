// The client against real servers: two clusters, a far server, TLS by mistake and small ranges.
import { beforeAll, describe, expect, test } from "vitest";
import { selfSigned } from "../support/certificates.js";
import { connect, PATIENT, times } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { isIncreasing } from "../support/ledger.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { Proxy } from "../support/proxy.js";
import { dbFlags, mustTicketd } from "../support/ticketd.js";

async function startCluster(nodes) {
  const db = await times(nodes, async () => (await Postgres.create()).url);
  await mustTicketd(["init", ...dbFlags(db)]);
  const server = await serve({ db });
  const { admin } = connect(server, PATIENT);
  await admin.createSequence({ name: "orders", autoIncrement: {} });
  return { db, server, admin, id: (await admin.getStatus()).clusterId };
}

describe.skipIf(!programs.postgres)("on real servers", () => {
  let prod, staging;
  const markOf = async (name) => (await prod.admin.getSequence(name)).highestMark;
  beforeAll(async () => void ([prod, staging] = await Promise.all([2, 1].map(startCluster))));

  test("a list with servers of two clusters gives no ID, and names both", async () => {
    const client = connect([prod.server, staging.server], PATIENT);
    const errors = await times(20, () => client.next("orders").catch((error) => error));
    expect(new Set(errors.map(({ reason }) => reason))).toEqual(new Set(["WRONG_CLUSTER"]));
    for (const { id, server } of [prod, staging]) {
      expect(errors[0].message).toContain(`cluster ${id} has ${server.address}`);
    }
  });

  test.each(["is given clusterId", "meets the stranger later"])(
    "a client that %s leaves it out, and says so",
    async (how) => {
      const warnings = [];
      const options = { ...PATIENT, onWarning: ({ message }) => warnings.push(message) };
      if (how === "is given clusterId") options.clusterId = ` ${prod.id.toUpperCase()}\n`;
      const client = connect(prod.server, options);
      await client.next("orders");
      client.setServers([staging.server.address, prod.server.address]);
      for (let calls = 0; calls < 20; calls++) await client.next("orders");
      expect(client.clusterId).toBe(prod.id);
      expect(warnings).toEqual([expect.stringContaining(`${staging.server.address} is left out`)]);
      expect((await staging.admin.getStatus()).sequences).toEqual([]);
    },
  );

  test("a lone server that restarts as another cluster serves only a client that follows", async () => {
    const first = await serve({ db: prod.db });
    const [client, follower] = [{}, { followCluster: true }].map((options) =>
      connect(first, { ...PATIENT, ...options }),
    );
    await Promise.all([client.next("orders"), follower.next()]);
    await first.close();
    await serve({ db: staging.db, listen: first.address });
    await expect(client.next("orders")).rejects.toMatchObject({ reason: "WRONG_CLUSTER" });
    expect(await follower.next()).toBeTypeOf("bigint");
    expect([client.clusterId, follower.clusterId]).toEqual([prod.id, staging.id]);
  });

  test("a change goes past a server that lacks a node's URL", async () => {
    const lacking = await serve({ db: prod.db.slice(0, 1) });
    const { admin } = connect([lacking, prod.server], PATIENT);
    for (const name of ["first", "second"]) {
      expect((await admin.createSequence({ name, autoIncrement: {} })).sequence.name).toBe(name);
    }
  });

  describe("with a small range", () => {
    const create = (name, max) => prod.admin.createSequence({ name, autoIncrement: { max } });

    test("a prefetch in a tight loop reserves little beyond what it uses", async () => {
      await create("coupons", 999_999n);
      const client = connect(prod.server, PATIENT);
      const ids = client.prefetch("coupons");
      for (let used = 0; used < 5000; used++) await ids.next();
      // Any refill that is under way is answered before this call.
      await client.next("coupons");
      const step = 2;
      expect(await markOf("coupons")).toBeLessThanOrEqual(step * 5000 + 0.05 * 999_999);
    });

    test("a prefetch gives out IDs up to the very end", async () => {
      await create("seats", 150n);
      const ids = connect(prod.server, PATIENT).prefetch("seats");
      const got = [];
      const drain = async () => {
        for (;;) got.push(await ids.next());
      };
      await expect(drain()).rejects.toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
      expect(got.at(-1)).toBeGreaterThanOrEqual(149n);
      expect(got.length).toBeGreaterThanOrEqual(75);
    });

    test.each([
      [9999n, 10_000],
      [2_999_999n, 2_000_000],
    ])("up to %i, a batch of %i is refused at little cost", async (max, count) => {
      const name = `up-to-${max}`;
      await create(name, max);
      const batch = connect(prod.server, PATIENT).nextBatch(name, count);
      await expect(batch).rejects.toMatchObject({ reason: "SEQUENCE_EXHAUSTED" });
      expect(await markOf(name)).toBeLessThan(max / 100n);
    });
  });

  test("an ordered sequence rises across servers, and cannot be prefetched", async () => {
    await prod.admin.createSequence({ name: "invoices", ordered: {} });
    const servers = [prod.server, await serve({ db: prod.db })];
    const clients = [servers, servers.toReversed()].map((list) => connect(list, PATIENT));
    const ids = [];
    for (let calls = 0; calls < 20; calls++) ids.push(await clients[calls % 2].next("invoices"));
    expect(isIncreasing(ids)).toBe(true);
    await expect(clients[0].prefetch("invoices").next()).rejects.toThrow(/is ordered/);
    expect(await markOf("invoices")).toBe(ids.at(-1));
  });

  describe.skipIf(!programs.openssl)("with TLS", () => {
    let ca, server;
    beforeAll(async () => {
      const own = await selfSigned("ids", "DNS:ids.example.com");
      ca = own.cert;
      server = await serve({ db: prod.db, tls: { cert: own.cert, key: own.key } });
    });
    const servername = "ids.example.com";

    test("servername is the name that the certificate must have", async () => {
      const next = (tls) => connect(server, { ...PATIENT, tls }).next();
      expect(await next({ ca, servername })).toBeTypeOf("bigint");
      await expect(next({ ca })).rejects.toThrow(/127.0.0.1 is not in the cert's list/);
      await expect(next({ ca, servername: "other.example.com" })).rejects.toThrow(/other.example/);
    });

    test("TLS on one side only says the cure", async () => {
      await expect(connect(server, PATIENT).next()).rejects.toThrow(/If it serves TLS, set tls/);
      await expect(connect(prod.server, { ...PATIENT, tls: true }).next()).rejects.toThrow(
        /does not speak TLS. Connect without tls/,
      );
    });

    test("the only server may be 900 ms away", async () => {
      const own = await selfSigned("far");
      const proxy = await Proxy.before(
        await serve({ db: prod.db, tls: { cert: own.cert, key: own.key } }),
      );
      proxy.delayMs = 900;
      const client = connect(proxy, { tls: { ca: own.cert }, timeoutMs: 15_000 });
      for (let calls = 0; calls < 2; calls++) expect(await client.next()).toBeTypeOf("bigint");
    });
  });
});
