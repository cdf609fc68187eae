// What the client tells the user's OpenTelemetry SDK. Without one, all of this does nothing.
import {
  type Context,
  type Counter,
  type MeterProvider,
  metrics,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import type { TicketdError } from "./errors.js";

const SCOPE = "ticketd-client";

const COUNTERS = {
  failovers: "Requests that were sent again because a server failed",
  hedges: "Requests that were sent again because a server was silent",
  empty_caches: "Calls that found a prefetch empty",
};

type CounterName = keyof typeof COUNTERS;

const attributesOf = (sequence: string | undefined) =>
  sequence === undefined ? {} : { "ticketd.sequence": sequence };

/** Only within a caller's trace: an ID by itself is not worth one. */
export function startSpan(
  method: string,
  sequence: string | undefined,
  parent: Context,
): Span | undefined {
  if (!trace.getSpan(parent)) return undefined;
  const options = { kind: SpanKind.CLIENT, attributes: attributesOf(sequence) };
  return trace.getTracer(SCOPE).startSpan(`ticketd ${method}`, options, parent);
}

export function endSpan(span: Span, error: TicketdError | undefined): void {
  if (error) {
    span.setAttribute("error.type", error.reason);
    span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
  }
  span.end();
}

/** A counter stays with the provider that made it, and the SDK may be set up at any time. */
const countersOf = new WeakMap<MeterProvider, Partial<Record<CounterName, Counter>>>();

export function countEvent(name: CounterName, sequence: string | undefined): void {
  const provider = metrics.getMeterProvider();
  let counters = countersOf.get(provider);
  if (!counters) countersOf.set(provider, (counters = {}));
  counters[name] ??= provider
    .getMeter(SCOPE)
    .createCounter(`ticketd.client.${name}`, { description: COUNTERS[name] });
  counters[name].add(1, attributesOf(sequence));
}
