// The memberships, sequences and requests that the node's contract is tried with.
import { withJoiners, withOffsetsLost } from "../../../server/core/protocol/membership.js";
import { blankRecord } from "../../../server/core/protocol/records.js";
import { defineAutoIncrement } from "../../../server/core/strategies/auto-increment/definition.js";
import { defineOrdered } from "../../../server/core/strategies/ordered/definition.js";
import { defineSnowflake } from "../../../server/core/strategies/snowflake/definition.js";
import { NOW } from "./contract.js";

const EMPTY = { clusterId: "c", version: 0, step: 2, members: [], lost: [], lastClosedAtMs: 0 };
export const membership = withJoiners(EMPTY, [
  { offset: 1, nodeId: "peer", clockMs: 0 },
  { offset: 2, nodeId: "me", clockMs: 0 },
]);
export const doubled = withJoiners(membership, [{ offset: 3, nodeId: "third", clockMs: 0 }]);
export const forced = withOffsetsLost(doubled, [2], { activeSurvivors: 1 });
export const recovered = withJoiners(forced, [{ offset: 2, nodeId: "heir", clockMs: NOW }]);
export const orders = defineAutoIncrement("orders", {});
export const invoices = defineOrdered("invoices", {});
export const events = defineSnowflake("events", { workers: "0-5", maxWindowMs: 20_000 }, NOW);

export const record = (definition, ceiling = 0n, more = {}) => ({
  ...blankRecord(definition),
  ...{ serving: true, proposed: ceiling, granted: ceiling, ...more },
});

export async function activate(node, nodeId = "me", at = membership) {
  await node.enroll({ nodeId, membership: at });
  await node.merge({
    membership: at,
    sequences: [record(orders, 1000n), record(events), record(invoices)],
  });
  await node.setPhase({ membership: at, phase: "active" });
  return node;
}

export const block = {
  membership,
  definition: orders,
  revision: 0,
  count: 10,
  needed: 0,
  above: 0n,
};
export const window = {
  membership,
  definition: events,
  revision: 0,
  workers: [[0, 5]],
  startMs: NOW,
  endMs: NOW + 9000,
};
export const seen = {
  membership,
  definition: orders,
  reserverId: "peer",
  slot: 1,
  mark: 101n,
  ceiling: 0n,
  floor: 0n,
};
