// Hosts whose time jumps: one that was stopped, as a memory image is, and one whose clock is wrong.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { decodeSnowflake } from "../../client/codec/index.js";
import { DatingPeriod } from "../../proto/index.js";
import { connect, Fleet, PATIENT } from "../support/fleet.js";
import { markOn } from "../support/nodes.js";
import { sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";
import { allSee } from "./steps.js";

describe.skipIf(!programs.faketime)("a server that may be a restored image of its memory", () => {
  let fleet;
  beforeAll(async () => void (fleet = await Fleet.start({ nodes: 1, servers: 2, clock: 0 })));

  const workerOf = (id) => {
    const { datacenter, worker } = decodeSnowflake(id);
    return { datacenter, worker };
  };

  /** Another run of the image would give out all that was reserved at the stop. */
  async function stopWhile(server, meanwhile) {
    const client = connect(server, PATIENT);
    const first = await client.next("orders");
    const worker = workerOf(await until(() => client.next("default")));
    server.signal("SIGSTOP");
    const reserved = await markOn(fleet.urls[0], "orders");
    expect(reserved).toBeGreaterThan(first + 100n);
    await meanwhile();
    // It is there to be read as soon as the server runs.
    const waiting = client.next("orders");
    await sleep(200);
    server.signal("SIGCONT");
    return { client, worker, reserved, next: await waiting };
  }

  test.for([60, -60])("drops its reserve if its wall clock has moved by %i s", async (seconds) => {
    const [server] = fleet.servers;
    const { reserved, next } = await stopWhile(server, () => server.setClock(seconds));
    server.setClock(0);
    expect(next).toBeGreaterThan(reserved);
  });

  test("drops its reserve and its worker number after 11 s, which an idle one keeps", async () => {
    const idle = connect(fleet.servers[0]);
    await idle.next("orders");
    const last = await idle.next("orders");
    const { client, worker, reserved, next } = await stopWhile(fleet.servers[1], () =>
      sleep(11_000),
    );
    expect(next).toBeGreaterThan(reserved);
    expect(workerOf(await client.next("default"))).not.toEqual(worker);
    expect(await idle.next("orders")).toBe(last + 1n);
  });
});

describe.skipIf(!programs.faketime)("a dated sequence serves after a recovery", () => {
  const YEAR_S = 366 * 86_400;
  const dated = { period: DatingPeriod.DATING_PERIOD_DAY };
  let fleet;
  beforeAll(async () => {
    const sequences = ["daily", "marked"].map((name) => ({ name, ordered: { dated } }));
    fleet = await Fleet.start({ nodes: 3, servers: 1, sequences });
  });

  /** Node 3 is the one that was fast. A copy of its mark on node 2 would make a majority. */
  async function expectServedAfterRecovery(name, first) {
    await until(() => allSee(fleet, 3, "up"));
    await fleet.command("node", "recover", "2");
    const client = connect(await fleet.addServer());
    const next = await until(() => client.next(name), 15_000);
    expect(next).toBeGreaterThan(first);
    const today = new Date().toISOString().slice(0, 10).replaceAll("-", "");
    expect(Number(String(next).slice(0, 8))).toBeLessThanOrEqual(Number(today));
    await fleet.servers.pop().kill();
  }

  const checkPasses = () => until(async () => (await fleet.tryCommand("check")).code === 0);

  test("beside a node with a mark of next year, which `check` reports until that node is recovered", async () => {
    const first = await fleet.client.next("marked");
    const aYear = 10n ** BigInt(String(first).length - 4);
    await until(async () => (await markOn(fleet.urls[2], "marked")) === first);
    const plant = "UPDATE ticketd.marks SET mark = mark + $1 WHERE sequence = 'marked'";
    await sql(fleet.urls[2], plant, [aYear]);
    expect(await fleet.tryCommand("check")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("marked"),
    });
    await expectServedAfterRecovery("marked", first);
    await fleet.command("node", "recover", "3");
    await checkPasses();
  });

  test("beside a node whose host, with a server on it, was a year fast for one call", async () => {
    const first = await fleet.client.next("daily");
    const node = fleet.nodes[2];
    await node.stop();
    await node.start({}, { clock: YEAR_S });
    const [{ year }] = await sql(node.url, "SELECT extract(year FROM now())::int AS year");
    expect(year).toBeGreaterThan(new Date().getFullYear());
    const fast = await fleet.addServer([], { clock: YEAR_S });
    await until(async () => (await fast.metric("ticketd_node_up")) === 3);
    await expect(connect(fast).next("daily")).rejects.toThrow();
    await fleet.servers.pop().kill();
    await node.stop();
    await node.start();
    await expectServedAfterRecovery("daily", first);
    await checkPasses();
  });
});
