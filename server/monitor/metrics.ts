import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from "prom-client";
import { REASON_CODES } from "../../client/common/reasons.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { ANONYMOUS } from "../api/caller.js";
import type { Calls } from "../api/calls.js";
import type { Reporter } from "../api/status.js";
import { NODE_GAUGES, type Readings, SEQUENCE_GAUGES, SERVER_GAUGES } from "./gauges.js";
import type { Usage } from "./usage.js";

/** A larger request may wait by design, for a Snowflake clock or for a reservation of its own. */
const MAX_SMALL_COUNT = 1000;

export interface MetricSources {
  readonly issuer: IssuerRegistry;
  readonly calls: Calls;
  readonly report: Reporter;
  /** When the certificate that it serves ends, if it has one. */
  readonly certificateEnd: () => Date | undefined;
}

/** Only latency and errors are recorded as calls happen; the rest is read at each scrape. */
export function createMetrics(
  { issuer, calls, report, certificateEnd }: MetricSources,
  usage: Usage,
): {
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
    issued: (caller, sequence, count) => usage.add(caller, sequence, count),
    failed(reason, caller = ANONYMOUS.name, peer) {
      usage.addFailure(caller, reason, peer);
      errors.inc({ reason });
      callerErrors.inc({ caller, reason });
    },
  };

  const issued = new Counter(metric("ids_issued_total", "IDs given out", "sequence"));
  const reservations = new Counter(metric("reservations_total", "Reservations made", "sequence"));
  const drawn = new Counter(metric("caller_ids_total", "IDs given out", "caller", "sequence"));
  const gaugesOf = <T>(readings: Readings<T>, ...labelNames: string[]) => {
    const gauges = Object.entries(readings).map(([name, [help, read]]) => ({
      gauge: new Gauge(metric(name, help, ...labelNames)),
      read,
    }));
    return (items: T[], labelsOf: (item: T) => Record<string, string | number>) => {
      for (const { gauge, read } of gauges) {
        gauge.reset();
        // One without labels resets to 0, which for a certificate would read as long expired.
        if (labelNames.length === 0) gauge.remove();
        for (const item of items) {
          const value = read(item);
          if (value !== undefined) gauge.set(labelsOf(item), Number(value));
        }
      }
    };
  };
  const setServer = gaugesOf(SERVER_GAUGES);
  const setNodes = gaugesOf(NODE_GAUGES, "node", "offset");
  const setSequences = gaugesOf(SEQUENCE_GAUGES, "sequence");

  return {
    contentType: registry.contentType,
    async render() {
      const { status: now, telling: sequences } = await report();
      setServer([{ status: now, issuer, certificateEnd: certificateEnd() }], () => ({}));
      setNodes(now.nodes, ({ address, offset }) => ({ node: address, offset }));
      const nowMs = issuer.cluster.time.nowMs();
      setSequences(
        sequences.map((view) => ({ ...view, nowMs })),
        ({ name }) => ({ sequence: name }),
      );
      for (const counter of [issued, reservations, drawn]) counter.reset();
      for (const { issued: count, ...labels } of usage.list()) drawn.inc(labels, count);
      for (const view of sequences) {
        issued.inc({ sequence: view.name }, view.issued);
        reservations.inc({ sequence: view.name }, view.reservations);
      }
      return registry.metrics();
    },
  };
}
