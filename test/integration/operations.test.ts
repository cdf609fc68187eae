import { once } from "node:events";
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { serve, statusOf, stubsOf } from "../support/in-process.js";
import { FLAWLESS, Load } from "../support/load.js";
import { steadily } from "../support/pace.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { Proxy } from "../support/proxy.js";
import { defer, until } from "../support/resources.js";

describe.skipIf(!programs.postgres)("operations", () => {
  let fleet;
  beforeAll(async () => void (fleet = await Fleet.start({ servers: 1 })));

  test("/metrics counts IDs and errors", async () => {
    const [server] = fleet.servers;
    await Promise.all([fleet.client.nextBatch("orders", 25), fleet.client.next("default")]);
    await fleet.client.next("nope").catch(() => {});
    expect(await server.metric('ticketd_ids_issued_total{sequence="orders"}')).toBe(25);
    expect(await server.metric('ticketd_errors_total{reason="UNKNOWN_SEQUENCE"}')).toBe(1);
    expect(await server.metric("ticketd_node_up")).toBe(2);
    expect(await server.metric("ticketd_free_worker_numbers")).toBe(1023);
    expect(
      server.log
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).msg),
    ).toContain("listening");
  });

  test("on SIGTERM turns unready, ends its streams and exits 0, even with a frozen node", async () => {
    const server = await fleet.addServer(["--drain-delay", "2s"]);
    const { ids, call } = stubsOf(server);
    const stream = ids.streamBlocks();
    stream.write({ sequence: "orders", count: 1 });
    await once(stream, "data");
    const ended = once(stream, "error");
    fleet.nodes[0].freeze();
    defer(() => fleet.nodes[0].thaw());
    const exited = server.stop();
    await until(async () => (await server.http("/readyz")).status === 503);
    expect((await server.http("/livez")).status).toBe(200);
    // This one has to wait for the frozen node to count as silent.
    expect(await call("next", { sequence: "default" })).toEqual({ id: expect.any(BigInt) });
    expect(statusOf((await ended)[0])).toMatchObject({ code: 14, reason: "DRAINING" });
    expect(await exited).toBe(0);
  });

  test("connections have a maximum age, which the client's callers never notice", async () => {
    const proxy = await Proxy.before(await serve({ db: fleet.urls, maxConnectionAgeMs: 1000 }));
    const load = new Load(connect(proxy));
    await until(() => proxy.accepted >= 3);
    expect(await load.stop()).toEqual(FLAWLESS);
  });

  test("a call that crosses the server's notice of a connection's end is sent again", async () => {
    const proxy = await Proxy.before(await serve({ db: fleet.urls, maxConnectionAgeMs: 1000 }));
    proxy.delayMs = 30;
    const { admin } = connect(proxy);
    const failures = [];
    const stop = steadily(100, () =>
      admin.getStatus().catch(({ message }) => failures.push(message)),
    );
    await until(() => proxy.accepted >= 3);
    await stop();
    expect(failures).toEqual([]);
  });

  test("a server runs on the next schema version, unless that is marked breaking", async () => {
    const onAll = (statement) => Promise.all(fleet.urls.map((url) => sql(url, statement)));
    defer(() => onAll("DELETE FROM ticketd.schema_versions WHERE version = 5"));
    await onAll("INSERT INTO ticketd.schema_versions VALUES (5, false)");
    const client = connect(await serve({ db: fleet.urls }));
    expect(await client.next("orders")).toBeTypeOf("bigint");
    await onAll("UPDATE ticketd.schema_versions SET breaking = true WHERE version = 5");
    await expect(client.nextBatch("orders", 1e6)).rejects.toThrow(/newer schema.*Upgrade ticketd/);
  });

  test("warns of an offset that it has no URL for", async () => {
    const { admin } = connect(await serve({ db: [fleet.urls[0]] }));
    expect((await admin.getStatus()).warnings).toEqual([
      expect.stringMatching(/no URL .* offset 2/),
    ]);
  });

  test.skipIf(!programs.pgbouncer)(
    "serves through PgBouncer in transaction mode, as a plain role",
    async () => {
      const settings = { default_pool_size: 2, server_reset_query_always: 1 };
      const db = await Promise.all(
        fleet.nodes.map(async (node) => node.urlOf("ids", await startPgBouncer(node, settings))),
      );
      const role = "SELECT rolsuper FROM pg_roles WHERE rolname = current_user";
      expect(await until(() => sql(db[0], role))).toEqual([{ rolsuper: false }]);
      const client = connect([
        await serve({ db, reserveAheadMs: 1000 }),
        await serve({ db, reserveAheadMs: 1000 }),
      ]);
      // Its key goes in a transaction of three statements.
      const template = "{secret62:11}";
      await client.admin.createSequence({ name: "pooled", autoIncrement: {}, template });
      const load = new Load(client, { sequences: ["default", "pooled"] });
      await load.runsOn(2000);
      expect(await load.stop()).toEqual(FLAWLESS);
    },
  );
});
