import {
  type GetStatusResponse,
  NodeState,
  type NodeStatus,
  type Problem,
  type SequenceStatus,
} from "../../proto/index.js";
import type { Cluster } from "../core/cluster/cluster.js";
import type { NodeMonitor } from "../core/cluster/node-monitor.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { isConfirmed } from "../core/protocol/instance.js";
import {
  describeNodeProblem,
  explain,
  isBlocking,
  type NodeProblem,
} from "../core/protocol/node-problem.js";
import { describeProblem, type SequenceProblem } from "../core/protocol/problem.js";
import type { Standing } from "../core/protocol/standing.js";
import { VERSION } from "../system/package-files.js";
import {
  describeWithoutCauses,
  mostTelling,
  type SequenceView,
  surveySequences,
} from "./sequence-views.js";

const RANGE_ENDED = new Set<string>([
  "exhausted",
  "period-exhausted",
  "scope-full",
  "time-exhausted",
] satisfies SequenceProblem["code"][]);

const STATES: Partial<Record<string, NodeState>> = {
  active: NodeState.NODE_STATE_UP,
  down: NodeState.NODE_STATE_DOWN,
  fenced: NodeState.NODE_STATE_FENCED,
};

/** What a server knows of itself and its nodes. It asks no node. */
export function statusOf(issuer: IssuerRegistry, ready: boolean): GetStatusResponse {
  const { cluster } = issuer;
  const ofCluster = cluster.problems.list();
  const items = ofCluster.map(itemOf);
  return {
    version: VERSION,
    ready,
    clusterId: cluster.membership?.clusterId ?? "",
    membershipVersion: BigInt(cluster.membership?.version ?? 0),
    step: cluster.membership?.step ?? 0,
    nodes: nodesOf(cluster, ofCluster),
    sequences: [],
    warnings: warningsOf(items),
    problems: { items },
  };
}

/** Adds the sequences that `isShown` picks to a status. It asks no node. */
export async function withSequences(
  status: GetStatusResponse,
  issuer: IssuerRegistry,
  isShown: (name: string) => boolean,
): Promise<GetStatusResponse> {
  const views = mostTelling(await surveySequences(issuer, isShown));
  const ofSequences = views.flatMap(({ verdict }) => verdict.problems.map(itemOf));
  const items = [...(status.problems?.items ?? []), ...ofSequences];
  return {
    ...status,
    sequences: views.map(sequenceStatusOf),
    warnings: warningsOf(items),
    problems: { items },
  };
}

/** What blocks a sequence is in its own `problem`. But a warning of a range must outlast its end. */
export function warningsOf(items: readonly Problem[]): string[] {
  return items
    .filter(({ code, blocking, sequence }) => !(blocking && sequence) || RANGE_ENDED.has(code))
    .map(({ text }) => text);
}

/** A problem for programs and people alike, in a list that has those of the nodes too. */
export function itemOf(problem: NodeProblem | SequenceProblem): Problem {
  if ("severity" in problem) {
    const { code, sequence, severity } = problem;
    return {
      code,
      sequence,
      text: describeWithoutCauses(problem),
      blocking: severity === "blocking",
    };
  }
  // It has no `sequence`, even if its text names one: that would show it to the sequence's callers.
  const { code, offset } = problem;
  return { code, offset, text: describeNodeProblem(problem), blocking: isBlocking(problem) };
}

function nodesOf(cluster: Cluster, problems: readonly NodeProblem[]): NodeStatus[] {
  const allFenced = problems.flatMap((found) => (found.code === "fenced" ? found.nodes : []));
  const wordsOf = (problem: NodeProblem | undefined) => {
    if (problem?.code !== "fenced") return problem ? explain(problem) : "";
    // Fenced nodes take one command together. A node's own would be refused.
    const others = allFenced.filter(({ address }) => address !== problem.address);
    return explain({ ...problem, nodes: [...problem.nodes, ...others] });
  };
  return [
    ...cluster.monitors.map((monitor) => ({
      address: monitor.endpoint.address,
      offset: cluster.offsetOf(monitor) ?? 0,
      state: stateOf(cluster.standing(monitor), monitor),
      problem: wordsOf(cluster.problems.at(monitor)),
      clockSkewMs: monitor.skewMs,
      slow: monitor.liveState && monitor.writes.slow ? true : undefined,
      unconfirmed: monitor.liveState && !isConfirmed(monitor.liveState) ? true : undefined,
      trusted: monitor.state?.enrollment?.trusted ? true : undefined,
    })),
    ...problems
      .filter(({ code }) => code === "no-url")
      .map((problem) => ({
        address: "",
        offset: problem.offset ?? 0,
        state: NodeState.NODE_STATE_DOWN,
        problem: describeNodeProblem(problem),
        clockSkewMs: 0,
      })),
  ];
}

/** A node that cannot write is not up, however well it answers. */
function stateOf(standing: Standing | "down", { writes }: NodeMonitor): NodeState {
  const unwritable = standing === "active" && writes.failure !== undefined;
  return (unwritable ? undefined : STATES[standing]) ?? NodeState.NODE_STATE_UNUSABLE;
}

function sequenceStatusOf(view: SequenceView): SequenceStatus {
  const { name, issued, reserveSeconds, verdict, snowflake, autoIncrement, ordered, gapless } =
    view;
  const blocking = verdict.problems.find(({ severity }) => severity === "blocking");
  return {
    name,
    issued: BigInt(issued),
    rangeLeft: verdict.rangeLeft,
    reserveSeconds,
    problem: blocking && describeProblem(blocking),
    reason: blocking?.reason,
    snowflake,
    autoIncrement,
    ordered,
    gapless,
  };
}
