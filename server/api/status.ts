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
import { offsetFor } from "../core/protocol/membership.js";
import {
  describeNodeProblem,
  explain,
  type FencedNode,
  isBlocking,
  type NodeProblem,
  withOutage,
} from "../core/protocol/node-problem.js";
import { describeProblem, type SequenceProblem } from "../core/protocol/problem.js";
import type { Standing } from "../core/protocol/standing.js";
import { membershipToRecover } from "../core/standing/memberships.js";
import { VERSION } from "../system/package-files.js";
import type { Caller } from "./caller.js";
import { type CureFlags, withFlags } from "./cures.js";
import { SequenceSurvey } from "./sequence-survey.js";
import {
  describeWithoutCauses,
  mostTelling,
  type Selection,
  type SequenceView,
  viewSequences,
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

/** All that a server reports on, for its status, its metrics and its page alike. */
export interface Report {
  /** With the first 1,000 of `sequences`. */
  readonly status: GetStatusResponse;
  /** Of the nodes, the clocks and the server. */
  readonly problems: readonly NodeProblem[];
  readonly sequences: readonly SequenceView[];
  /** Those of `sequences` that are in the status. */
  readonly telling: readonly SequenceView[];
  readonly flags: CureFlags;
}

export type Reporter = (selection?: Selection) => Promise<Report>;

interface Server {
  isReady(): boolean;
  isDraining(): boolean;
  cureFlags(): CureFlags;
}

export function reporterOf(issuer: IssuerRegistry, server: Server): Reporter {
  const { cluster } = issuer;
  const survey = new SequenceSurvey(issuer);
  return async (selection) => {
    const sequences = await viewSequences(issuer, await survey.findings(), selection);
    const telling = mostTelling(sequences);
    const { membership } = cluster;
    const problems: NodeProblem[] = [
      ...(server.isDraining() ? [{ code: "draining", address: "" } as const] : []),
      ...problemsOf(cluster),
      ...(survey.isBehind ? [{ code: "sequences-unread", address: "" } as const] : []),
    ];
    const flags = server.cureFlags();
    // The flags that reach a server are for its caller to add.
    const ofNodes = { nodes: flags.nodes };
    const items = [...problems, ...telling.flatMap(({ verdict }) => verdict.problems)].map(
      (problem) => itemOf(problem, ofNodes),
    );
    const status = {
      version: VERSION,
      ready: server.isReady(),
      clusterId: membership?.clusterId ?? "",
      membershipVersion: BigInt(membership?.version ?? 0),
      step: membership?.step ?? 0,
      nodes: nodesOf(cluster, problems, ofNodes),
      sequences: telling.map((view) => sequenceStatusOf(view, ofNodes)),
      warnings: warningsOf(items),
      problems: { items },
    };
    return { status, problems, sequences, telling, flags };
  };
}

const WITHHELD = "a named caller is not told the cause, which `ticketd check` gives";

/**
 * What a caller may see of a status that has only its own sequences. What is said of a node quotes
 * Postgres, which may name any sequence, so a named caller hears only of the node's state.
 */
export function statusFor(caller: Caller, status: GetStatusResponse): GetStatusResponse {
  if (!caller.scope) return status;
  const items = (status.problems?.items ?? []).map((item) => {
    const about = item.offset ? `the node at offset ${item.offset}` : "the cluster";
    return item.sequence
      ? item
      : { ...item, text: `${about} has the problem "${item.code}"; ${WITHHELD}` };
  });
  const blockerOf = (name: string) => items.find((item) => item.blocking && item.sequence === name);
  return {
    ...status,
    nodes: status.nodes.map((node) => ({ ...node, problem: node.problem && WITHHELD })),
    sequences: status.sequences.map((one) => ({
      ...one,
      problem: one.problem && blockerOf(one.name)?.text,
    })),
    warnings: warningsOf(items.filter(({ sequence }) => sequence)),
    problems: { items },
  };
}

/** What blocks a sequence is in its own `problem`. But a warning of a range must outlast its end. */
function warningsOf(items: readonly Problem[]): string[] {
  return items
    .filter(({ code, blocking, sequence }) => !(blocking && sequence) || RANGE_ENDED.has(code))
    .map(({ text }) => text);
}

/** A problem for programs and people alike, in a list that has those of the nodes too. */
export function itemOf(problem: NodeProblem | SequenceProblem, flags: CureFlags): Problem {
  if ("severity" in problem) {
    const { code, sequence, severity } = problem;
    return {
      code,
      sequence,
      text: withFlags(describeWithoutCauses(problem), flags),
      blocking: severity === "blocking",
    };
  }
  // It has no `sequence`, even if its text names one: that would show it to the sequence's callers.
  const { code, offset } = problem;
  const text = withFlags(describeNodeProblem(problem), flags);
  return { code, offset, text, blocking: isBlocking(problem) };
}

/** A server that has met only fenced nodes follows no list of members. A cure goes by theirs. */
function problemsOf(cluster: Cluster): NodeProblem[] {
  const { monitors } = cluster;
  const known =
    cluster.membership ?? membershipToRecover(monitors.flatMap(({ state }) => state ?? []));
  const placed = (node: FencedNode) => {
    const { state } = monitors.find(({ endpoint }) => endpoint.address === node.address) ?? {};
    return { ...node, offset: known && offsetFor(known, state?.enrollment?.nodeId) };
  };
  const problems = cluster.problems
    .list()
    .map((one) => (one.code === "fenced" ? { ...one, nodes: one.nodes.map(placed) } : one));
  const inService = cluster.inService().map(({ member }) => member.offset);
  return withOutage(problems, known?.members ?? [], inService);
}

function nodesOf(
  cluster: Cluster,
  problems: readonly NodeProblem[],
  flags: CureFlags,
): NodeStatus[] {
  const allFenced = problems.flatMap((found) => (found.code === "fenced" ? found.nodes : []));
  const outage = problems.find((found) => found.outage)?.outage;
  const wordsOf = (problem: NodeProblem | undefined) => {
    if (problem?.code !== "fenced") return problem ? explain({ ...problem, outage }) : "";
    const isOwn = ({ address }: FencedNode) => Number(address === problem.address);
    return explain({
      ...problem,
      outage,
      nodes: allFenced.toSorted((a, b) => isOwn(b) - isOwn(a)),
    });
  };
  return [
    ...cluster.monitors.map((monitor) => ({
      address: monitor.endpoint.address,
      offset: cluster.offsetOf(monitor) ?? 0,
      state: stateOf(cluster.standing(monitor), monitor),
      problem: withFlags(wordsOf(cluster.problems.at(monitor)), flags),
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
        problem: withFlags(describeNodeProblem(problem), flags),
        clockSkewMs: 0,
      })),
  ];
}

/** A node that cannot write is not up, however well it answers. */
function stateOf(standing: Standing | "down", { writes }: NodeMonitor): NodeState {
  const unwritable = standing === "active" && writes.trouble !== undefined;
  return (unwritable ? undefined : STATES[standing]) ?? NodeState.NODE_STATE_UNUSABLE;
}

function sequenceStatusOf(view: SequenceView, flags: CureFlags): SequenceStatus {
  const { name, issued, reserveSeconds, verdict, snowflake, autoIncrement, ordered, gapless } =
    view;
  const blocking = verdict.problems.find(({ severity }) => severity === "blocking");
  return {
    name,
    issued: BigInt(issued),
    rangeLeft: verdict.rangeLeft,
    reserveSeconds,
    problem: blocking && withFlags(describeProblem(blocking), flags),
    reason: blocking?.reason,
    snowflake,
    autoIncrement,
    ordered,
    gapless,
  };
}
