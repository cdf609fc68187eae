import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import { REASON_CODES } from "../../client/common/reasons.js";
import { type GetStatusResponse, NodeState, type NodeStatus } from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { ANONYMOUS } from "../api/caller.js";
import type { Calls } from "../api/calls.js";
import { type SequenceView, surveySequences, urgencyOf } from "./survey.js";

/** Bounds the number of series. */
const MAX_SEQUENCES = 1000;
/** A larger request may wait by design, for a Snowflake clock or for a reservation of its own. */
const MAX_SMALL_COUNT = 1000;

export interface MetricSources {
  readonly issuer: IssuerRegistry;
  readonly calls: Calls;
  readonly status: () => GetStatusResponse;
  /** When the certificate that it serves ends, if it has one. */
  readonly certificateEnd: () => Date | undefined;
}

type Reading<T> = [help: string, read: (of: T) => number | bigint | boolean | undefined];

const NODE_GAUGES: Record<string, Reading<NodeStatus>> = {
  node_up: ["1 if the node can be reserved from", (n) => n.state === NodeState.NODE_STATE_UP],
  node_fenced: ["1 if the node awaits recovery", (n) => n.state === NodeState.NODE_STATE_FENCED],
  node_slow: ["1 if the node's writes lag", (n) => n.slow ?? false],
  clock_skew_seconds: ["The server's wall clock minus the node's", (n) => n.clockSkewMs / 1000],
};

const SEQUENCE_GAUGES: Record<string, Reading<SequenceView>> = {
  sequence_blocked: ["1 if the server cannot get further IDs", (s) => s.problem !== undefined],
  workers_closed_until_timestamp_seconds: [
    "When the first worker numbers open, while all within reach are closed",
    ({ snowflake }) => snowflake?.closedUntil && snowflake.closedUntil.getTime() / 1000,
  ],
  reserve_seconds: [
    "How long the server could go on with no node",
    // An ordered sequence has none by design, and a 0 would read as trouble.
    (s) => (s.ordered ? undefined : s.reserveSeconds),
  ],
  range_left_ratio: [
    "The share of the sequence's values or lifetime left",
    (s) => s.rangeLeft.share,
  ],
  free_worker_numbers: ["Free at the last reservation", (s) => s.snowflake?.freeWorkers],
  ceiling_left: ["Values left under the ceiling", (s) => s.autoIncrement?.ceilingLeft],
  ceiling_left_ratio: [
    "The same, as a share of the headroom",
    (s) => s.autoIncrement?.headroomLeft,
  ],
};

/** Those in trouble come before the most recently used, so that the limit hides no alert. */
function mostTelling(sequences: SequenceView[]): SequenceView[] {
  const usedMs = ({ lastUsedMs }: SequenceView) => Math.max(0, lastUsedMs);
  return sequences
    .sort((a, b) => urgencyOf(b) - urgencyOf(a) || usedMs(b) - usedMs(a))
    .slice(0, MAX_SEQUENCES);
}

/** Only latency and errors are recorded as calls happen; the rest is read at each scrape. */
export function createMetrics({ issuer, calls, status, certificateEnd }: MetricSources): {
  contentType: string;
  render(): Promise<string>;
} {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  const metric = (name: string, help: string, ...labelNames: string[]) => ({
    name: `ticketd_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const latency = new Histogram({
    ...metric("request_duration_seconds", "From arrival to answer", "method", "size"),
    buckets: [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10],
  });
  const errors = new Counter(metric("errors_total", "Calls that failed", "reason"));
  // A series that first appears at 1 shows no increase, so an alert would miss the first error.
  for (const reason of Object.keys(REASON_CODES)) errors.inc({ reason }, 0);
  const callerErrors = new Counter(
    metric("caller_errors_total", "Calls that failed", "caller", "reason"),
  );
  const callerAnswers = new Counter(
    metric("caller_answers_total", "Calls that succeeded", "caller"),
  );
  calls.observer = {
    answered(method, seconds, caller, request) {
      const { count = 1 } = request as { count?: number };
      latency.observe({ method, size: count > MAX_SMALL_COUNT ? "bulk" : "small" }, seconds);
      callerAnswers.inc({ caller });
    },
    failed(reason, caller = ANONYMOUS.name) {
      errors.inc({ reason });
      callerErrors.inc({ caller, reason });
    },
  };

  const ready = new Gauge(metric("ready", "1 while /readyz answers 200"));
  const waiting = new Gauge(
    metric("waiting_requests", "Requests that wait, against --max-waiting"),
  );
  const expiry = new Gauge(
    metric("tls_certificate_expiry_timestamp_seconds", "When the served certificate ends"),
  );
  const issued = new Counter(metric("ids_issued_total", "IDs given out", "sequence"));
  const reservations = new Counter(metric("reservations_total", "Reservations made", "sequence"));
  const gaugesOf = <T>(readings: Record<string, Reading<T>>, ...labelNames: string[]) => {
    const gauges = Object.entries(readings).map(([name, [help, read]]) => ({
      gauge: new Gauge(metric(name, help, ...labelNames)),
      read,
    }));
    return (items: T[], labelsOf: (item: T) => Record<string, string | number>) => {
      for (const { gauge, read } of gauges) {
        gauge.reset();
        for (const item of items) {
          const value = read(item);
          if (value !== undefined) gauge.set(labelsOf(item), Number(value));
        }
      }
    };
  };
  const setNodes = gaugesOf(NODE_GAUGES, "node", "offset");
  const setSequences = gaugesOf(SEQUENCE_GAUGES, "sequence");

  return {
    contentType: registry.contentType,
    async render() {
      const sequences = mostTelling(await surveySequences(issuer));
      const now = status();
      ready.set(Number(now.ready));
      waiting.set(issuer.waitLimit.size);
      const end = certificateEnd();
      // Without TLS it has no sample, since a 0 would read as long expired.
      if (end) expiry.set(end.getTime() / 1000);
      else expiry.remove();
      setNodes(now.nodes, ({ address, offset }) => ({ node: address, offset }));
      setSequences(sequences, ({ name }) => ({ sequence: name }));
      issued.reset();
      reservations.reset();
      for (const view of sequences) {
        issued.inc({ sequence: view.name }, view.issued);
        reservations.inc({ sequence: view.name }, view.reservations);
      }
      return registry.metrics();
    },
  };
}
