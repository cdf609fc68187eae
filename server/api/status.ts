import {
  type GetStatusResponse,
  NodeState,
  type NodeStatus,
  type SequenceStatus,
} from "../../proto/index.js";
import type { Cluster } from "../core/cluster/cluster.js";
import type { NodeMonitor } from "../core/cluster/node-monitor.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { Standing } from "../core/protocol/standing.js";
import type { SequenceIssuer } from "../core/serving/sequence-issuer.js";
import { VERSION } from "../system/package-files.js";

/** Bounds the status message. */
const MAX_SEQUENCES = 1000;

const STATES: Partial<Record<string, NodeState>> = {
  active: NodeState.NODE_STATE_UP,
  down: NodeState.NODE_STATE_DOWN,
  fenced: NodeState.NODE_STATE_FENCED,
};

/** What a server knows of its nodes, and of the sequences that `isShown` picks. It asks no node. */
export function statusOf(
  issuer: IssuerRegistry,
  ready: boolean,
  isShown: (name: string) => boolean,
): GetStatusResponse {
  const { cluster } = issuer;
  // Those with a problem come first, so that the limit hides none.
  const used = [...issuer.sequences.values()]
    .filter(({ sequence }) => !sequence.retired && isShown(sequence.name))
    .map((served) => ({
      served,
      blocked: served.status().problem !== undefined,
      usedMs: Math.max(0, served.lastUsedMs),
    }))
    .filter(({ served, blocked }) => blocked || served.lastUsedMs > -Infinity)
    .sort((a, b) => Number(b.blocked) - Number(a.blocked) || b.usedMs - a.usedMs)
    .slice(0, MAX_SEQUENCES)
    .map(({ served }) => served);
  const items = [
    ...cluster.problems.ofNodes().map((text) => ({ code: "node", text })),
    ...cluster.problems.ofClocks().map((text) => ({ code: "clock", text })),
    ...used.flatMap((served) => {
      const text = issuer.rangeLeft(served).warning;
      return text ? { code: "range-low", sequence: served.sequence.name, text } : [];
    }),
  ];
  return {
    version: VERSION,
    ready,
    clusterId: cluster.membership?.clusterId ?? "",
    membershipVersion: BigInt(cluster.membership?.version ?? 0),
    step: cluster.membership?.step ?? 0,
    nodes: nodesOf(cluster),
    sequences: used.map((sequence) => sequenceStatusOf(sequence, issuer.rangeLeft(sequence).share)),
    warnings: items.map(({ text }) => text),
    problems: { items },
  };
}

function nodesOf(cluster: Cluster): NodeStatus[] {
  return [
    ...cluster.monitors.map((monitor) => ({
      address: monitor.endpoint.address,
      offset: cluster.offsetOf(monitor) ?? 0,
      state: stateOf(cluster.standing(monitor), monitor),
      problem: cluster.problems.of(monitor) ?? "",
      clockSkewMs: monitor.skewMs,
      slow: monitor.liveState && monitor.writes.slow ? true : undefined,
      trusted: monitor.state?.enrollment?.trusted ? true : undefined,
    })),
    ...cluster.problems.offsetsWithoutUrl().map((offset) => ({
      address: "",
      offset,
      state: NodeState.NODE_STATE_DOWN,
      problem: "this server has no URL for it",
      clockSkewMs: 0,
    })),
  ];
}

/** A node that cannot write is not up, however well it answers. */
function stateOf(standing: Standing | "down", { writes }: NodeMonitor): NodeState {
  const unwritable = standing === "active" && writes.failure !== undefined;
  return (unwritable ? undefined : STATES[standing]) ?? NodeState.NODE_STATE_UNUSABLE;
}

function sequenceStatusOf(served: SequenceIssuer, rangeLeft: number): SequenceStatus {
  const { issued, reserveSeconds, problem, snowflake, autoIncrement, ordered } = served.status();
  const { name } = served.sequence;
  return {
    name,
    issued: BigInt(issued),
    rangeLeft,
    reserveSeconds,
    problem,
    snowflake,
    autoIncrement,
    ordered,
  };
}
