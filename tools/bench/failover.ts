// The longest wait of any call while servers or nodes fail.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet, times } from "../../test/support/fleet.js";
import { Ledger } from "../../test/support/ledger.js";
import { steadily } from "../../test/support/pace.js";
import { Proxy } from "../../test/support/proxy.js";
import { cleanUp, until } from "../../test/support/resources.js";
import { clientOf, report, spread } from "./measure.js";
import { nodeFaults } from "./node-faults.js";

const FAULT_MS = 2000;

export async function failover(options) {
  const held = await serverFaults(options);
  await cleanUp();
  return (await nodeFaults(options)) && held;
}

async function serverFaults({ rounds }) {
  const fleet = await Fleet.start();
  const servers = [...fleet.servers];
  const spares = await times(3, () => fleet.addServer());
  const proxy = await Proxy.before(servers[0]);
  const list = [proxy, ...servers.slice(1)];
  const client = clientOf(...list);
  const cache = clientOf(...list).prefetch("orders");
  const setServers = (to) => client.setServers(to.map(({ address }) => address));
  const all = (some, act) => Promise.all(some.map(act));

  // Each is [name, the fault, its end].
  const kill = (some) => [() => all(some, (s) => s.kill()), () => all(some, (s) => s.start())];
  const cases = [
    ["kill -9 of one server", ...kill(servers.slice(1, 2))],
    ["kill -9 of two", ...kill(servers.slice(1))],
    ["SIGSTOP of one", () => servers[1].signal("SIGSTOP"), () => servers[1].signal("SIGCONT")],
    ["a link drops requests", () => proxy.drop("requests"), () => proxy.heal()],
    ["a link drops responses", () => proxy.drop("responses"), () => proxy.heal()],
    [
      "a rolling restart",
      async () => {
        for (const server of servers) await server.stop().then(() => server.start());
      },
      () => {},
    ],
    ["setServers to a new list", () => setServers(spares), () => setServers(list)],
  ];

  const ledger = new Ledger();
  let seen = {};
  const stops = [
    steadily(2000, async () => {
      const calledMs = performance.now();
      ledger.add([await client.next("orders")]);
      seen.waitMs = Math.max(seen.waitMs, performance.now() - calledMs);
    }),
    steadily(10_000, () => {
      const id = cache.tryNext();
      if (id === undefined) seen.misses++;
      else ledger.add([id]);
    }),
  ];
  const issued = (server) => server.metric("ticketd_ids_issued_total");
  await sleep(3000);

  const rows = [];
  for (const [name, fault, mend] of cases) {
    seen = { waitMs: 0, misses: 0, backMs: 0 };
    const waitsMs = [];
    for (let round = 0; round < rounds; round++) {
      await fault();
      await sleep(FAULT_MS);
      await mend();
      const mendedMs = performance.now();
      await all(servers, async (server) => {
        // More than the requests that were stuck on their way to it.
        const enough = (await issued(server)) + 100;
        await until(async () => (await issued(server)) > enough);
      });
      seen.backMs = Math.max(seen.backMs, performance.now() - mendedMs);
      waitsMs.push(seen.waitMs);
      seen.waitMs = 0;
    }
    const [waitMs, { misses, backMs }] = [Math.max(...waitsMs), seen];
    rows.push([name, waitMs, spread(waitsMs), misses, backMs, misses === 0]);
  }
  await all(stops, (stop) => stop());
  assert.equal(ledger.repeats(), 0);
  return report(
    `Three servers, 2,000 calls and 10,000 prefetched IDs a second: the worst of ${rounds} rounds`,
    ["fault", "longest wait, ms", "its spread", "prefetch found empty", "traffic back after, ms"],
    rows,
  );
}
