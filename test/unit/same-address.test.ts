// One address may be many servers, and one server must not be taken for many. On virtual time.
import { describe, expect, test } from "vitest";
import { virtualServers } from "../support/virtual-servers.js";

const FAULTS = {
  dead: { dead: true },
  frozen: { cutOff: true },
  draining: { refusal: "DRAINING" },
  "without a node": { refusal: "NO_NODE" },
};

function balanced(balances, behind) {
  const specs = { lb: { balances, behind }, a: {}, b: {}, c: {} };
  return virtualServers(specs, { listed: ["lb"] });
}

describe.each(["calls", "connections"])("behind a balancer of %s", (balances) => {
  test.each(Object.keys(FAULTS))("a server that is %s fails no call of a lone caller", (fault) => {
    for (const behind of ["ab", "abc"]) {
      for (const faulty of behind) {
        const { servers, ask } = balanced(balances, [...behind]);
        ask();
        Object.assign(servers[faulty], FAULTS[fault]);
        const outcomes = Array.from({ length: 500 }, () => ask());
        expect(outcomes.filter(({ by, tookMs }) => !by || tookMs > 800)).toEqual([]);
      }
    }
  });

  test.each(["dead", "frozen", "draining"])("one that is %s fails none of 200 at once", (fault) => {
    const { servers, askFor } = balanced(balances, ["a", "b", "c"]);
    askFor(100);
    Object.assign(servers.a, FAULTS[fault]);
    expect(askFor(fault === "frozen" ? 5000 : 200, 200).join("")).toMatch(/^bc?$/);
  });

  test("a costly request gets past a frozen one too", () => {
    const { servers, ask } = balanced(balances, ["a", "b"]);
    ask();
    servers.a.cutOff = true;
    expect([1, 2, 3].map(() => ask({ costly: true }).by)).toEqual(["b", "b", "b"]);
  });
});

describe("a lone server", () => {
  test("that pauses is asked once, however long the pause", () => {
    const { servers, clock, ask } = virtualServers({ a: { roundMs: 20 } });
    for (let pauseMs = 50; pauseMs < 1000; pauseMs += 7) {
      ask();
      Object.assign(servers.a, { asked: 0, pausedUntilMs: clock.nowMs() + pauseMs });
      expect([pauseMs, ask().by, servers.a.asked]).toEqual([pauseMs, "a", 1]);
    }
  });

  test.each(["dead", "without a node"])("that is %s is asked again within the budget", (fault) => {
    const { servers, ask } = virtualServers({ a: FAULTS[fault] });
    const outcomes = Array.from({ length: 1000 }, () => ask());
    expect(outcomes.filter(({ by, tookMs }) => by || tookMs > 50)).toEqual([]);
    expect(servers.a.asked).toBeLessThan(1250);
  });

  test.each(["TOO_MANY_WAITING", "QUOTA_EXCEEDED", "SEQUENCE_EXHAUSTED"])(
    "that says %s is not asked again",
    (refusal) => {
      const { servers, ask } = virtualServers({ a: { refusal } });
      expect([ask().reason, servers.a.asked]).toEqual([refusal, 1]);
    },
  );
});

describe("a server that waits for its nodes", () => {
  test.each([150, 700, 4000])("for %i ms is the only one asked", (roundMs) => {
    const { servers, ask } = virtualServers({ a: { roundMs }, b: { roundMs } });
    for (let calls = 0; calls < 6; calls++) expect(ask({ sequence: "s" }).by).toBeDefined();
    expect(servers.a.asked + servers.b.asked).toBe(6);
  });

  test("is left as soon as it falls silent itself", () => {
    const { servers, clock, ask } = virtualServers({ a: { roundMs: 4000 }, b: {} });
    clock.after(1000, () => (servers.a.cutOff = true));
    const { by, tookMs } = ask();
    expect([by, tookMs > 1000 && tookMs <= 1110]).toEqual(["b", true]);
  });

  test("is passed by if the sequence is known not to be ordered", () => {
    const { ask } = virtualServers({ a: { roundMs: 4000 }, b: {} });
    expect(ask({ ordered: false })).toEqual({ by: "b", tookMs: 105 });
  });

  test("is not called silent by a timeout", () => {
    const { ask } = virtualServers({ a: { roundMs: 9000 } });
    expect(ask().message).toBe("127.0.0.1:50051: it is waiting for its nodes");
  });
});
