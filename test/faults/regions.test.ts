import { expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { FLAWLESS, Load } from "../support/load.js";
import { programs } from "../support/programs.js";
import { Proxy } from "../support/proxy.js";
import { until } from "../support/resources.js";

test.skipIf(!programs.postgres)(
  "a region 80 ms away gets no call until the near servers are killed, and none once they are back",
  async () => {
    const fleet = await Fleet.start({ nodes: 1, servers: 2 });
    const far = await Proxy.before(await fleet.serve());
    far.delayMs = 40;
    const client = connect(fleet.servers, { fallbackServers: [far.address] });
    const load = new Load(client, { pauseMs: 20 });
    await load.runsOn();
    await fleet.servers[0].kill();
    await load.runsOn();
    expect(far.accepted).toBe(0);

    await fleet.servers[1].kill();
    await load.runsOn();
    await fleet.servers[0].start();
    // Its streams end when they have been idle for a second.
    await until(async () => {
      const before = far.bytes.requests;
      await load.runsOn(1500);
      return far.bytes.requests === before;
    });
    expect(await load.stop()).toEqual(FLAWLESS);
  },
);
