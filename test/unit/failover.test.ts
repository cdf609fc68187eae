import { describe, expect, test } from "vitest";
import { virtualServers } from "../support/virtual-servers.js";

/** Every server has answered once before `faults` are applied. */
function warm(faults) {
  const world = virtualServers(Object.fromEntries(Object.keys(faults).map((name) => [name, {}])));
  for (const name of Object.keys(faults)) expect(world.ask().by).toBe(name);
  for (const [name, fault] of Object.entries(faults)) {
    Object.assign(world.servers[name], { asked: 0, probes: 0, dialled: 0 }, fault);
  }
  return world;
}

describe("a failing server", () => {
  test("that is dead costs one call a moment, and is back within 2 s of its return", () => {
    const { servers, ask, askFor } = warm({ a: { dead: true }, b: {} });
    expect(ask()).toEqual({ by: "b", tookMs: 2 });
    expect(askFor(60_000)).toEqual(["b"]);
    expect(servers.a.asked).toBe(1);
    expect(servers.a.probes).toBeLessThan(70);
    servers.a.dead = false;
    expect(askFor(2000)).toEqual(["a", "b"]);
  });

  test("that is silent costs one call the hedge, and no other call anything", () => {
    const { servers, ask, askFor } = warm({ a: { cutOff: true }, b: {} });
    expect(ask()).toEqual({ by: "b", tookMs: 101 });
    expect(askFor(30_000)).toEqual(["b"]);
    expect(servers.a.asked).toBe(1);
  });

  test.each([500, 1500, 4000, 11_000, 30_000])(
    "that is the only one, and is cut off for %i ms, serves the waiting call within 3 s of its return",
    (outageMs) => {
      const { servers, clock, ask } = warm({ a: { cutOff: true } });
      clock.after(outageMs, () => (servers.a.cutOff = false));
      expect(ask({ timeoutMs: outageMs + 3000 }).by).toBe("a");
    },
  );

  test("gets no probe from an idle client, which is left with no timer", () => {
    const { servers, clock, askFor } = warm({ a: { cutOff: true }, b: {} });
    askFor(3000);
    const { probes } = servers.a;
    clock.pass(2000);
    expect([clock.timers, servers.a.probes]).toEqual([[], probes]);
  });

  test("that is only slow is not passed by for a costly request, but a silent one is", () => {
    const slow = warm({ a: { roundTripMs: 600 }, b: {} });
    expect([slow.ask({ costly: true }).by, slow.servers.b.asked]).toEqual(["a", 0]);
    expect(warm({ a: { cutOff: true }, b: {} }).ask({ costly: true }).by).toBe("b");
  });
});

describe("connecting is not silence", () => {
  test.each([150, 400, 900, 2000])("with one server or two, %i ms away", (roundTripMs) => {
    for (const specs of [{ a: { roundTripMs } }, { a: { roundTripMs }, b: { roundTripMs } }]) {
      const { servers, ask, askFor } = virtualServers(specs);
      const first = ask({ timeoutMs: 15_000 });
      // Three to connect, one for the roll call if there are two, and one for the call.
      expect(first).toEqual({ by: "a", tookMs: (servers.b ? 5 : 4) * roundTripMs });
      const { dialled } = servers.a;
      expect(askFor(60_000).join("")).toMatch(/^ab?$/);
      expect(servers.a.dialled).toBe(dialled);
    }
  });

  test("calls that time out while it connects leave the connection to later ones", () => {
    const { ask } = virtualServers({ a: { roundTripMs: 900 } });
    const outcomes = Array.from({ length: 4 }, () => ask({ timeoutMs: 1500 }));
    expect([outcomes[0].reason, outcomes[3].by]).toEqual(["TIMEOUT", "a"]);
  });
});

describe("an error's reason", () => {
  test.each(["NODE_REQUIRED", "SEQUENCE_EXHAUSTED", "NO_NODE", "NO_MAJORITY"])(
    "%s sends the call to another server",
    (refusal) => expect(warm({ a: { refusal }, b: {} }).ask().by).toBe("b"),
  );

  test.each(["UNKNOWN_SEQUENCE", "SEQUENCE_RETIRED", "SEQUENCE_CLOSED", "SEQUENCE_FORBIDDEN"])(
    "%s ends the call",
    (refusal) => expect(warm({ a: { refusal }, b: {} }).ask().reason).toBe(refusal),
  );

  test.each(["NO_MAJORITY", "SEQUENCE_EXHAUSTED"])(
    "%s wins over an old server's NO_NODE",
    (refusal) => {
      const world = warm({ a: { refusal }, b: { refusal: "NO_NODE" }, c: { dead: true } });
      expect(world.ask().reason).toBe(refusal);
    },
  );

  test("SEQUENCE_EXHAUSTED does not wait out a frozen server", () => {
    const outcome = warm({ a: { refusal: "SEQUENCE_EXHAUSTED" }, b: { cutOff: true } }).ask();
    expect(outcome.reason).toBe("SEQUENCE_EXHAUSTED");
    expect(outcome.tookMs).toBeLessThan(1500);
  });

  test("SEQUENCE_EXHAUSTED is not believed for lack of retry budget", () => {
    const refusal = "SEQUENCE_EXHAUSTED";
    const { servers, ask } = warm({ a: { refusal }, b: { refusal } });
    for (let calls = 0; calls < 200; calls++) ask();
    expect([servers.a.asked, servers.b.asked]).toEqual([200, 200]);
  });

  test("a message that several servers gave stands once", () => {
    const refusal = "NO_NODE";
    expect(warm({ a: { refusal }, b: { dead: true }, c: { refusal } }).ask().message).toBe(
      "no server could serve the call: 127.0.0.1:50051, 127.0.0.3:50051: said NO_NODE; " +
        "127.0.0.2:50051: connect ECONNREFUSED",
    );
  });
});

describe("one client, one cluster", () => {
  const [prod, staging] = [{ clusterId: "prod" }, { clusterId: "staging" }];

  test("servers that disagree at the start fail every call, until the list is corrected", () => {
    const { servers, ask, askFor, setServers } = virtualServers({
      a: prod,
      b: { ...staging, roundTripMs: 20 },
      c: prod,
    });
    expect(ask().message).toContain(
      "cluster prod has 127.0.0.1:50051, 127.0.0.3:50051; cluster staging has 127.0.0.2:50051",
    );
    servers.a.dead = servers.c.dead = true;
    expect(askFor(5000)).toEqual(["WRONG_CLUSTER"]);
    expect(servers.a.asked + servers.b.asked + servers.c.asked).toBe(0);
    servers.a.dead = false;
    setServers(["a"]);
    expect(ask().by).toBe("a");
  });

  test("or until the stranger comes back in the right cluster", () => {
    const { servers, askFor } = virtualServers({ a: prod, b: staging });
    expect(askFor(100)).toEqual(["WRONG_CLUSTER"]);
    servers.b.clusterId = "prod";
    askFor(1100);
    expect(askFor(100)).toEqual(["a", "b"]);
  });

  test("the start waits for a frozen server no longer than a hedge would, and only once", () => {
    const { ask } = virtualServers({ a: { cutOff: true }, b: prod });
    expect([ask(), ask()]).toEqual([
      { by: "b", tookMs: 105 },
      { by: "b", tookMs: 1 },
    ]);
  });

  test("a timeout at the start names the servers that stayed silent", () => {
    const { ask } = virtualServers({ a: { cutOff: true }, b: { cutOff: true } });
    expect(ask({ timeoutMs: 500 }).message).toBe(
      "127.0.0.1:50051: silent; 127.0.0.2:50051: silent",
    );
  });

  test("a later stranger is left out and reported once, even while the others are down", () => {
    const { servers, warnings, askFor } = virtualServers({
      a: prod,
      b: { ...staging, dead: true },
    });
    expect(askFor(100)).toEqual(["a"]);
    servers.b.dead = false;
    expect(askFor(5000)).toEqual(["a"]);
    servers.a.dead = true;
    expect(askFor(5000)).not.toContain("b");
    expect(warnings).toEqual([expect.stringMatching(/127.0.0.2:50051 is left out.*staging.*prod/)]);
  });

  test("a stranger's refusal of a name does not end the call", () => {
    const { servers, askFor } = virtualServers({ a: prod, b: {} });
    askFor(100);
    Object.assign(servers.b, staging, { refusal: "UNKNOWN_SEQUENCE" });
    expect(askFor(100)).toEqual(["a"]);
  });

  test.each([
    [["a"], {}, ["WRONG_CLUSTER"], "prod"],
    [["a", "b"], {}, ["WRONG_CLUSTER"], "prod"],
    [["a"], { followCluster: true }, ["a"], "new"],
    [["a", "b"], { followCluster: true }, ["a", "b"], "new"],
    [["a"], { givesIds: false }, ["a"], "new"],
  ])(
    "servers %j that all restart as a new cluster, with %j, give %j",
    (listed, options, ...want) => {
      const { servers, list, askFor } = virtualServers(
        { a: prod, b: prod },
        { listed, ...options },
      );
      askFor(100);
      servers.a.clusterId = servers.b.clusterId = "new";
      expect([askFor(100), list.guard.clusterId]).toEqual(want);
    },
  );

  test("a new list of another cluster gives no ID, and the old one serves when it is back", () => {
    const { askFor, setServers } = virtualServers({ a: prod, b: staging }, { listed: ["a"] });
    askFor(100);
    setServers(["b"]);
    expect(askFor(3000)).toEqual(["WRONG_CLUSTER"]);
    setServers(["a"]);
    expect(askFor(100)).toEqual(["a"]);
  });

  test("a balancer that mixes two clusters gives the IDs of one, even to the first calls", () => {
    const specs = { lb: { balances: "calls", behind: ["a", "b"] }, a: prod, b: staging };
    const { askFor } = virtualServers(specs, { listed: ["lb"] });
    expect(askFor(3000, 4)).toEqual(["WRONG_CLUSTER", "a"]);
  });

  test("an all-new list is asked before it is used, so a quick stranger does not take over", () => {
    const specs = { a: prod, b: staging, c: { ...prod, roundTripMs: 20 } };
    const { askFor, setServers } = virtualServers(specs, { listed: ["a"], followCluster: true });
    askFor(100);
    setServers(["b", "c"]);
    expect(askFor(1000)).toEqual(["c"]);
  });

  test("an answer that names no cluster is never taken", () => {
    const nameless = { clusterId: undefined };
    expect(virtualServers({ a: nameless, b: prod }).askFor(100)).toEqual(["b"]);
    expect(virtualServers({ a: nameless }).ask()).toMatchObject({
      reason: "WRONG_CLUSTER",
      message: expect.stringContaining("names no cluster"),
    });
  });

  test("with clusterId there is no wait, and no other cluster will ever do", () => {
    const { servers, ask, askFor } = virtualServers({ a: prod, b: staging }, prod);
    expect(ask()).toEqual({ by: "a", tookMs: 4 });
    expect([askFor(1000), servers.b.asked]).toEqual([["a"], 1]);
    servers.a.clusterId = "staging";
    expect(askFor(1000)).toEqual(["WRONG_CLUSTER"]);
  });
});

describe("routing by sequence", () => {
  const NAMES = Array.from({ length: 300 }, (_, at) => `sequence-${at}`);
  const homes = ({ ask }) => NAMES.map((sequence) => ask({ sequence }).by);
  const specs = { a: {}, b: {}, c: {} };

  test("spreads the names, alike for every client", () => {
    const first = homes(virtualServers(specs));
    expect(homes(virtualServers(specs, { listed: ["c", "a", "b"] }))).toEqual(first);
    for (const name of "abc") expect(first.filter((by) => by === name).length).toBeGreaterThan(75);
  });

  test("losing a server moves only its own sequences, which go back when it does", () => {
    const world = virtualServers(specs);
    const before = homes(world);
    world.servers.a.dead = true;
    const moved = homes(world).flatMap((by, at) => (by === before[at] ? [] : `${before[at]}${by}`));
    expect([...new Set(moved)].sort()).toEqual(["ab", "ac"]);
    world.servers.a.dead = false;
    world.askFor(2000);
    expect(homes(world)).toEqual(before);
  });
});
