// The metrics. A call is only counted in `Usage`, and all is read at each scrape.
import { collectDefaultMetrics, Counter, Gauge, Registry } from "prom-client";
import { type Calendar, periodAt } from "../../client/common/calendar.js";
import { REASON_CODES } from "../../client/common/reasons.js";
import { type GetStatusResponse, NodeState, type NodeStatus } from "../../proto/index.js";
import { hasReserve, type SequenceView } from "../api/sequence-views.js";
import type { Reporter } from "../api/status.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { Usage } from "./usage.js";

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

export interface MetricSources {
  readonly issuer: IssuerRegistry;
  readonly report: Reporter;
  /** When the certificate that it serves ends, if it has one. */
  readonly certificateEnd: () => Date | undefined;
}

/** By name, of which one that ends in _total is a counter. A reading of undefined gives no sample. */
type Readings<T> = Record<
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

const OF_SERVER: Readings<{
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

const OF_NODE: Readings<NodeStatus> = {
  node_up: ["1 if the node can give IDs", (n) => n.state === NodeState.NODE_STATE_UP],
  node_fenced: ["1 if the node awaits recovery", (n) => n.state === NodeState.NODE_STATE_FENCED],
  node_slow: ["1 if the node's writes lag", (n) => n.slow ?? false],
  node_unconfirmed: [
    "1 while it may have been restored to an earlier time",
    (n) => n.unconfirmed ?? false,
  ],
  clock_skew_seconds: ["The server's wall clock minus the node's", (n) => n.clockSkewMs / 1000],
};

const OF_SEQUENCE: Readings<SequenceView & { nowMs: number }> = {
  ids_issued_total: ["IDs given out", (s) => s.issued],
  reservations_total: ["Reservations made", (s) => s.reservations],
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

/** Gives a function that makes the text of a scrape. */
export function createMetrics({ issuer, report, certificateEnd }: MetricSources, usage: Usage) {
  const lasting = new Registry();
  collectDefaultMetrics({ register: lasting, eventLoopMonitoringPrecision: 100 });
  lasting.registerMetric(usage.latency);
  return async (): Promise<string> => {
    const { status, telling } = await report();
    const nowMs = issuer.cluster.time.nowMs();
    const scrape = new Registry();
    /** The labels are fields of the items. Counts that have the same labels add up. */
    const add = <T>(items: T[], labelNames: (keyof T & string)[], readings: Readings<T>) => {
      for (const [name, [help, read]] of Object.entries(readings)) {
        const options = { name: `ticketd_${name}`, help, labelNames, registers: [scrape] };
        const metric = name.endsWith("_total")
          ? new Counter<string>(options)
          : new Gauge<string>(options);
        // One without labels starts at 0, which for a certificate would read as long expired.
        if (labelNames.length === 0) metric.remove();
        for (const item of items) {
          const value = read(item);
          if (value === undefined) continue;
          const labels = labelNames.map((label) => String(item[label]));
          if (metric instanceof Gauge) metric.labels(...labels).set(Number(value));
          else metric.labels(...labels).inc(Number(value));
        }
      }
    };
    const nodes = status.nodes.map((node) => ({ ...node, node: node.address }));
    const sequences = telling.map((view) => ({ ...view, sequence: view.name, nowMs }));
    const answers = [...usage.answers].map(([caller, count]) => ({ caller, count }));
    const failures = usage.failures();
    // A series that first appears at 1 shows no increase, so an alert would miss the first error.
    const zeros = Object.keys(REASON_CODES).map((reason) => ({ reason, count: 0 }));
    const countOf = ({ count }: { count: number }) => count;
    add([{ status, issuer, certificateEnd: certificateEnd() }], [], OF_SERVER);
    add(nodes, ["node", "offset"], OF_NODE);
    add(sequences, ["sequence"], OF_SEQUENCE);
    add([...zeros, ...failures], ["reason"], { errors_total: ["Calls that failed", countOf] });
    add(failures, ["caller", "reason"], { caller_errors_total: ["Calls that failed", countOf] });
    add(answers, ["caller"], { caller_answers_total: ["Calls that succeeded", countOf] });
    add(usage.list(), ["caller", "sequence"], {
      caller_ids_total: ["IDs given out", ({ issued }) => issued],
    });
    return [await lasting.metrics(), await scrape.metrics()].join("\n");
  };
}
