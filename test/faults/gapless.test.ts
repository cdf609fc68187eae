// Gapless numbers while real servers and nodes fail.
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { post } from "../support/http.js";
import { digestOf } from "../support/ledgers.js";
import { History, ledgerOf } from "../support/numbers.js";
import { sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { freePort, until } from "../support/resources.js";

const SCOPES = ["acme", "globex", "initech"];

describe.skipIf(!programs.postgres)("a gapless sequence", () => {
  let fleet, ports, client, history, name;
  let sequences = 0;
  beforeAll(async () => {
    fleet = await Fleet.start({ nodes: 3, servers: 1, sequences: [] });
    await fleet.servers.pop().kill();
    ports = await times(3, async () => `127.0.0.1:${await freePort()}`);
    for (const port of ports) await fleet.addServer(["--rest-listen", port]);
  });
  beforeEach(async () => {
    await fleet.revive();
    [client, history, name] = [connect(fleet.servers), new History(), `invoices-${++sequences}`];
    await until(() => client.admin.createSequence({ name, gapless: {} }));
  });
  afterEach(async () => expect(await history.faults(client, name)).toEqual([]));

  /** Lets the callers get some numbers. */
  async function awhile() {
    const { length } = history.calls;
    await sleep(300);
    await until(() => history.calls.length > length + 20);
  }

  const allNodesUp = () =>
    until(async () =>
      (await times(3, (at) => fleet.servers[at].metric("ticketd_node_up"))).every((up) => up === 3),
    );

  /** Each is a fault and its end. */
  const faultsOf = (server, node) => [
    [() => server.kill(), () => server.start()],
    [() => node.stop("immediate"), () => node.start()],
    [() => server.signal("SIGSTOP"), () => server.signal("SIGCONT")],
    [() => node.freeze(), () => node.thaw()],
  ];

  test("gives plain HTTP callers that go round the servers exactly 1 to N", async () => {
    let turn = 0;
    const assign = async ({ scope, key }) => {
      for (;;) {
        const answer = await post(ports[turn++ % 3], `/v1/assign/${name}?scope=${scope}`, {
          headers: { "idempotency-key": key },
          signal: AbortSignal.timeout(500),
        }).catch(() => undefined);
        if (answer?.status === 200) return { number: BigInt(answer.text) };
        await sleep(5);
      }
    };
    await history.during(12, assign, SCOPES, async () => {
      for (const at of [0, 1]) {
        const faults = faultsOf(fleet.servers[at], fleet.nodes[at]).slice(2 * at, 2 * at + 2);
        await awhile();
        for (const [fault] of faults) await fault();
        await awhile();
        // For a moment there is no majority.
        fleet.nodes[2].freeze();
        await sleep(1200);
        fleet.nodes[2].thaw();
        for (const [, end] of faults) await end();
      }
      await awhile();
    });
    for (const scope of SCOPES) {
      const numbers = history.calls
        .filter((call) => call.scope === scope)
        .map(({ number }) => Number(number));
      expect(numbers.sort((a, b) => a - b)).toEqual(numbers.map((_, at) => at + 1));
    }
    expect(await ledgerOf(client, name)).toHaveLength(history.calls.length);
  });

  test("fails no call of the typed client at the loss of a server or a node", async () => {
    const scopes = Array.from({ length: 12 }, (_, at) => `tenant-${at}`);
    await history.during(
      12,
      (document) => client.assign(name, document),
      scopes,
      async () => {
        for (const [fault, end] of faultsOf(fleet.servers[0], fleet.nodes[0])) {
          await allNodesUp();
          await awhile();
          await fault();
          await sleep(1000);
          await awhile();
          await end();
        }
      },
    );
    expect(await ledgerOf(client, name)).toHaveLength(history.calls.length);
  });

  test("levels a node that was away, and sends it only what it missed", async () => {
    const [a, , c] = fleet.nodes;
    const assignSome = (count) =>
      times(count, (at) =>
        history.call((document) => client.assign(name, document), `tenant-${at % 20}`),
      );
    const isLevel = async () =>
      JSON.stringify(await digestOf(a.url)) === JSON.stringify(await digestOf(c.url));
    for (let round = 0; round < 4; round++) await assignSome(500);
    await assignSome(20);
    await until(isLevel);
    await sql(
      c.url,
      `CREATE SEQUENCE sent; CREATE FUNCTION count_sent() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN PERFORM nextval('sent'); RETURN NEW; END $$;
      CREATE TRIGGER sent BEFORE INSERT ON ticketd.entries FOR EACH ROW EXECUTE FUNCTION count_sent()`,
    );
    await c.stop();
    for (let round = 0; round < 5; round++) await assignSome(10);
    await c.start();
    await until(isLevel);
    // Each of three servers may send the 50 entries, and the 10 that its proposals carry.
    const [{ sent }] = await sql(c.url, "SELECT last_value::integer AS sent FROM sent");
    expect(sent).toSatisfy((count) => count >= 50 && count <= 3 * 2 * 60);
  });

  test("repeats nothing after a rewind, though the third node had been away and the second is read-only", async () => {
    const [a, b, c] = fleet.nodes;
    const assign = (document) => client.assign(name, document);
    await history.call(assign, "acme");
    const putBack = await a.baseBackup();
    await c.stop();
    for (let count = 0; count < 5; count++) await history.call(assign, "acme");
    // No server is left with a receipt, and none has levelled the third node.
    await fleet.stopServers();
    await putBack();
    await c.start();
    await b.set("default_transaction_read_only", "on");
    await fleet.startServers();
    expect(await until(() => history.call(assign, "acme", "after the rewind"))).toBe(7n);
  });
});
