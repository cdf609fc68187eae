// One address, many servers: the typed client behind real load balancers.
import { expect, test } from "vitest";
import { haproxy, nginx } from "../support/balancers.js";
import { connect, Fleet, times } from "../support/fleet.js";
import { isIncreasing } from "../support/ledger.js";
import { FLAWLESS, Load } from "../support/load.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

const SEQUENCES = ["default", "orders", "tickets"];

/** Steady load, and a lone caller, which has no other calls to show that the address is alive. */
function callersOf(balancer, scope) {
  const load = new Load(connect(balancer), { sequences: SEQUENCES, batch: 20, pauseMs: 20 });
  const lone = connect(balancer);
  let keys = 0n;
  const areServed = async () => {
    for (const sequence of SEQUENCES) await lone.next(sequence);
    await lone.nextText("tickets");
    expect((await lone.assign("invoices", { key: `${++keys}`, scope })).number).toBe(keys);
    await lone.admin.getSequence("orders");
    await load.runsOn(100);
  };
  return { load, areServed };
}

test.skipIf(!programs.postgres || !programs.nginx || !programs.haproxy)(
  "behind nginx and behind a TCP balancer, a freeze, a rolling restart and a kill fail no call",
  async () => {
    const sequences = [
      "orders",
      { name: "tickets", ordered: {} },
      { name: "invoices", gapless: {} },
    ];
    const { servers } = await Fleet.start({ nodes: 1, servers: 2, sequences });
    const callers = [
      callersOf(await nginx(servers), "nginx"),
      callersOf(await haproxy(servers), "tcp"),
    ];
    const served = () => Promise.all(callers.map(({ areServed }) => areServed()));
    await served();
    // Each fault meets each server, so that it meets the one that a connection leads to.
    for (const server of servers) {
      server.signal("SIGSTOP");
      await served().finally(() => server.signal("SIGCONT"));
      await served();
    }
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      for (const server of servers) {
        await Promise.all([server.stop(signal), served()]);
        await Promise.all([server.start(), served()]);
      }
    }
    await served();
    expect(await Promise.all(callers.map(({ load }) => load.stop()))).toEqual([FLAWLESS, FLAWLESS]);
  },
  300_000,
);

test.skipIf(!programs.postgres || !programs.nginx)(
  "behind a balancer that mixes two clusters, a client gives the IDs of one",
  async () => {
    const fleets = await times(2, () => Fleet.start({ nodes: 1, servers: 1 }));
    const servers = fleets.flatMap((fleet) => fleet.servers);
    const client = connect(await nginx(servers));
    const ids = [await client.next("orders")];
    const reasons = new Set();
    // Both clusters count from 1. One of these stops moves the client's stream to the other.
    for (const server of servers) {
      await server.stop();
      await client.next("orders").then(
        (id) => ids.push(id),
        ({ reason }) => reasons.add(reason),
      );
      await server.start();
      ids.push(await until(() => client.next("orders")));
    }
    expect([isIncreasing(ids), [...reasons]]).toEqual([true, ["WRONG_CLUSTER"]]);
  },
);
