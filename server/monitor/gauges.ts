// What is read at each scrape. A reading of undefined gives no sample.
import { type Calendar, periodAt } from "../../client/common/calendar.js";
import { type GetStatusResponse, NodeState, type NodeStatus } from "../../proto/index.js";
import { hasReserve, type SequenceView } from "../api/sequence-views.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";

export type Readings<T> = Record<
  string,
  [help: string, read: (of: T) => number | bigint | boolean | undefined]
>;

const secondsOf = (time: Date | undefined) => time && time.getTime() / 1000;

function periodEndOf({ definition, verdict, nowMs }: SequenceView & { nowMs: number }) {
  const { dated } = definition as { dated?: Calendar };
  // Such as for a zone that this Node does not know, which must not cost the whole scrape.
  const unreadable = verdict.problems.some(({ code }) => code === "server-failed");
  return dated && !unreadable ? periodAt(dated, nowMs).endMs / 1000 : undefined;
}

export const SERVER_GAUGES: Readings<{
  status: GetStatusResponse;
  issuer: IssuerRegistry;
  certificateEnd: Date | undefined;
}> = {
  ready: ["1 while /readyz answers 200", (s) => s.status.ready],
  waiting_requests: ["Requests that wait, against --max-waiting", (s) => s.issuer.waitLimit.size],
  nodes_in_conflict: [
    "1 while it meets two copies of a node or of the cluster, or a node that has lost commits",
    (s) => s.status.problems?.items.some(({ blocking, sequence }) => blocking && !sequence),
  ],
  new_names_held: [
    "1 while new sequences are refused, after a recovery",
    (s) => s.status.problems?.items.some(({ code }) => code === "names-held"),
  ],
  tls_certificate_expiry_timestamp_seconds: [
    "When the served certificate ends",
    (s) => secondsOf(s.certificateEnd),
  ],
};

export const NODE_GAUGES: Readings<NodeStatus> = {
  node_up: ["1 if the node can give IDs", (n) => n.state === NodeState.NODE_STATE_UP],
  node_fenced: ["1 if the node awaits recovery", (n) => n.state === NodeState.NODE_STATE_FENCED],
  node_slow: ["1 if the node's writes lag", (n) => n.slow ?? false],
  node_unconfirmed: [
    "1 while it may have been restored to an earlier time",
    (n) => n.unconfirmed ?? false,
  ],
  clock_skew_seconds: ["The server's wall clock minus the node's", (n) => n.clockSkewMs / 1000],
};

export const SEQUENCE_GAUGES: Readings<SequenceView & { nowMs: number }> = {
  sequence_blocked: ["1 if it cannot get further IDs", (s) => s.verdict.state === "blocked"],
  sequence_warning: ["1 if it serves, with a warning", (s) => s.verdict.state === "warning"],
  workers_closed_until_timestamp_seconds: [
    "When the first worker numbers open, while all within reach are closed",
    (s) => secondsOf(s.snowflake?.closedUntil),
  ],
  reserve_seconds: [
    "How long the server could go on with no node",
    (s) => (hasReserve(s) ? s.reserveSeconds : undefined),
  ],
  range_left_ratio: ["The share of its values or lifetime left", (s) => s.verdict.rangeLeft],
  period_end_timestamp_seconds: ["When a dated sequence's numbers start again", periodEndOf],
  free_worker_numbers: ["Free at the last reservation", (s) => s.snowflake?.freeWorkers],
  ceiling_left: ["Values left under the ceiling", (s) => s.autoIncrement?.ceilingLeft],
  ceiling_left_ratio: [
    "The same, as a share of the headroom",
    (s) => s.autoIncrement?.headroomLeft,
  ],
};
