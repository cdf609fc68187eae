// Two regions 80 ms apart, on virtual time.
import { expect, test } from "vitest";
import { virtualServers } from "../support/virtual-servers.js";

const far = { roundTripMs: 80 };

function regions(near = { a: {}, b: {} }, listed) {
  const world = virtualServers({ ...near, x: far, y: far }, { fallbacks: ["x", "y"], listed });
  const { a, b, x, y } = world.servers;
  const setNear = (fault) => [a, b].forEach((server) => Object.assign(server, fault));
  return { ...world, setNear, farDialled: () => x.dialled + y.dialled };
}

test.each([
  [{ dead: true }, { dead: false }],
  [{ cutOff: true }, { cutOff: false }],
  [{ refusal: "DRAINING" }, { refusal: undefined }],
  [{ refusal: "NO_NODE" }, { refusal: undefined }],
])("the far region serves only while every near server is %j", (fault, cure) => {
  const { servers, askFor, setNear, farDialled } = regions();
  expect(askFor(1000)).toEqual(["a", "b"]);
  Object.assign(servers.a, fault);
  expect([askFor(5000), farDialled()]).toEqual([["b"], 0]);
  setNear(fault);
  expect(askFor(30_000, 20)).toEqual(["x", "y"]);
  setNear(cure);
  askFor(4000);
  expect(askFor(5000)).toEqual(["a", "b"]);
});

test("a client that starts while the near servers are dead is served", () => {
  expect(regions({ a: { dead: true }, b: { dead: true } }).askFor(1000)).toEqual(["x", "y"]);
});

test("a hiccup, an overload and a quota send nothing there", () => {
  const { clock, askFor, setNear, farDialled } = regions();
  askFor(100);
  setNear({ pausedUntilMs: clock.nowMs() + 800 });
  expect(askFor(2000)).toEqual(["a", "b"]);
  for (const refusal of ["TOO_MANY_WAITING", "QUOTA_EXCEEDED", "SEQUENCE_EXHAUSTED"]) {
    setNear({ refusal });
    expect(askFor(2000)).toEqual([refusal]);
  }
  expect(farDialled()).toBe(0);
});

test("nor does the restart of one server behind the near balancer", () => {
  const near = { lb: { balances: "connections", behind: ["a", "b"] }, a: {}, b: {} };
  const { servers, askFor, farDialled } = regions(near, ["lb"]);
  askFor(100);
  servers.a.refusal = "DRAINING";
  expect([askFor(1000, 20), farDialled()]).toEqual([["b"], 0]);
});

test("a far region of another cluster gives no ID", () => {
  const { servers, askFor, setNear } = regions();
  askFor(100);
  servers.x.clusterId = servers.y.clusterId = "staging";
  setNear({ dead: true });
  expect(askFor(2000).filter((outcome) => outcome in servers)).toEqual([]);
});
