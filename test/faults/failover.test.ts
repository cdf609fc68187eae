// The client under steady load on three server processes: no failed call, and no repeat.
import { afterEach, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { FLAWLESS, Load } from "../support/load.js";
import { programs } from "../support/programs.js";
import { Proxy } from "../support/proxy.js";
import { until } from "../support/resources.js";

describe.skipIf(!programs.postgres)("callers notice nothing of", () => {
  let fleet, servers, client, load;
  beforeAll(async () => void ({ servers } = fleet = await Fleet.start()));
  beforeEach(async () => {
    await fleet.revive();
    load = new Load((client = connect(servers)));
    await load.runsOn();
  });
  afterEach(async () => {
    await load.runsOn();
    expect(await load.stop()).toEqual(FLAWLESS);
  });

  const issued = (server) => server.metric("ticketd_ids_issued_total");
  const getsTraffic = async (server) => {
    const before = await issued(server);
    await until(async () => (await issued(server)) > before + 2000);
  };

  test("kill -9 of one server, then of two, and their return", async () => {
    for (const server of servers.slice(0, 2)) {
      await server.kill();
      await load.runsOn();
    }
    await fleet.revive();
    await Promise.all(servers.map(getsTraffic));
  });

  test("SIGSTOP of one server, then of two, and their return", async () => {
    for (const server of servers.slice(0, 2)) {
      server.signal("SIGSTOP");
      await load.runsOn(1500);
    }
    servers.forEach((server) => server.signal("SIGCONT"));
    await Promise.all(servers.map(getsTraffic));
  });

  test.each(["requests", "responses"])("a proxy that drops %s", async (direction) => {
    const proxy = await Proxy.before(servers[0]);
    client.setServers([proxy.address, servers[1].address]);
    await load.runsOn();
    proxy.drop(direction);
    await load.runsOn(1500);
    proxy.heal();
    await getsTraffic(servers[0]);
  });

  test("a rolling restart", async () => {
    for (const server of servers) {
      expect(await server.stop()).toBe(0);
      await server.start();
    }
  });

  test("setServers to an all-new list", async () => {
    const fresh = await times(2, () => fleet.addServer());
    servers.splice(3);
    client.setServers(fresh.map(({ address }) => address.replace("127.0.0.1", "localhost")));
    await fleet.stopServers();
    await Promise.all(fresh.map(getsTraffic));
  });
});
