import assert from "node:assert/strict";
import type { ActiveNode, Cluster } from "../cluster/cluster.js";
import { isInLine } from "../protocol/clock.js";
import type { Conditions } from "../protocol/verdict.js";
import type { Runtime } from "../runtime.js";

/** The cluster as this server last saw it. It asks no node. */
export function conditionsOf(cluster: Cluster, runtime: Runtime): Conditions {
  const { membership, time } = cluster;
  assert(membership, "a sequence was read from a node, so the membership is known");
  const nowMs = time.nowMs();
  const writes = ({ monitor }: ActiveNode) => monitor.writes.failure === undefined;
  const clockMs = ({ monitor }: ActiveNode) =>
    (monitor.state?.clockMs ?? 0) + runtime.monotonicMs() - monitor.askedAtMs;
  const inService = cluster.inService();
  const present = inService.filter(writes).map(({ member }) => member);
  return {
    membership,
    nowMs,
    granting: cluster
      .activeNodes()
      .filter(writes)
      .map(({ member }) => member),
    missing: membership.members.filter((one) => !present.includes(one)).map(({ offset }) => offset),
    clocksInLine: inService.filter((node) => isInLine(nowMs - clockMs(node))).length,
    timeConfirmed: time.confirmed,
    causes: () => cluster.problems.list(),
  };
}
