// One address, many servers: the typed client behind real load balancers.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import * as balancers from "../support/balancers.js";
import { connect, Fleet } from "../support/fleet.js";
import { FLAWLESS, Load } from "../support/load.js";
import { programs } from "../support/programs.js";

const SEQUENCES = ["default", "orders", "tickets"];

describe.skipIf(!programs.postgres)("behind a balancer", () => {
  let fleet;
  beforeAll(async () => {
    const sequences = ["orders", { name: "tickets", ordered: {} }];
    fleet = await Fleet.start({ nodes: 1, servers: 2, sequences });
  });

  test.for(["nginx", "haproxy"])(
    "%s, a rolling restart, a kill and a freeze fail no call",
    async (name, { skip }) => {
      if (!programs[name]) skip();
      await fleet.revive();
      const balancer = await balancers[name](fleet.servers);
      const client = connect(balancer);
      const load = new Load(client, { sequences: SEQUENCES, batch: 20 });
      // A lone caller has no other calls to show that the address is alive.
      const lone = connect(balancer);
      const served = async () => {
        for (const sequence of SEQUENCES) await lone.next(sequence);
        await lone.nextText("tickets");
        await lone.admin.getSequence("orders");
        await load.runsOn(100);
      };
      await served();
      // Each fault meets each server, so that it meets the one that a connection leads to.
      for (const server of fleet.servers) {
        server.signal("SIGSTOP");
        await served().finally(() => server.signal("SIGCONT"));
        await sleep(100);
      }
      for (const signal of ["SIGTERM", "SIGKILL"]) {
        for (const server of fleet.servers) {
          await Promise.all([server.stop(signal), served()]);
          await served();
          await server.start();
        }
      }
      await served();
      expect(await load.stop()).toEqual(FLAWLESS);
    },
  );
});
