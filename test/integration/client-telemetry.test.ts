// The client's own spans and metrics, with an SDK that is set up after the client has loaded.
import { metrics, SpanStatusCode, trace } from "@opentelemetry/api";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-node";
import { beforeAll, expect, test } from "vitest";
import { connect, PATIENT, times } from "../support/fleet.js";
import { mockServer, never } from "../support/mock-server.js";

const exporter = new InMemorySpanExporter();
const reader = new (class extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
})();

beforeAll(async () => {
  // An event from before the SDK must not tie the counters to no SDK.
  connect(await mockServer())
    .prefetch("early")
    .tryNext();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
});

/** Resolves to the client's spans in a new trace. */
const traced = (work) =>
  trace.getTracer("test").startActiveSpan("caller", { root: true }, async (parent) => {
    await work().catch(() => {});
    const { spanId } = parent.spanContext();
    return exporter.getFinishedSpans().filter((span) => span.parentSpanContext?.spanId === spanId);
  });

async function counted(name, sequence) {
  const { scopeMetrics } = (await reader.collect()).resourceMetrics;
  const metric = scopeMetrics[0]?.metrics.find(({ descriptor }) => descriptor.name === name);
  return metric?.dataPoints.find((one) => one.attributes["ticketd.sequence"] === sequence)?.value;
}

test.each([
  ["next", (client) => client.next("a")],
  ["nextBlocks", (client) => client.nextBatch("a", 3)],
  ["assign", (client) => client.assign("a", { key: "k" })],
])("calls of %s that share a request are each a span in their own trace", async (method, call) => {
  const mock = await mockServer();
  const client = connect(mock, PATIENT);
  const span = { name: `ticketd ${method}`, attributes: { "ticketd.sequence": "a" } };
  expect(await times(3, () => traced(() => call(client)))).toMatchObject(Array(3).fill([span]));
  expect(mock.requests).toHaveLength(1);
});

test("a span has its call's reason, and a call outside any trace has no span", async () => {
  const client = connect(await mockServer(() => ({ code: 5, reason: "UNKNOWN_SEQUENCE" })));
  expect(await traced(() => client.next("a"))).toMatchObject([
    { status: { code: SpanStatusCode.ERROR }, attributes: { "error.type": "UNKNOWN_SEQUENCE" } },
  ]);
  exporter.reset();
  await client.admin.getStatus();
  expect(exporter.getFinishedSpans()).toEqual([]);
});

test("failovers, hedges and empty caches are counted by sequence", async () => {
  const once = { failing: () => ({ code: 14, reason: "NO_NODE" }), silent: never };
  const behave = ({ sequence }) => [once[sequence], delete once[sequence]][0]?.();
  const mocks = await times(2, () => mockServer(behave));
  const client = connect(mocks, PATIENT);
  await client.next("failing");
  await connect(mocks).next("silent");
  const ids = client.prefetch("cached");
  ids.tryNext();
  await ids.next();
  await ids.next();
  expect(await counted("ticketd.client.failovers", "failing")).toBe(1);
  expect(await counted("ticketd.client.hedges", "failing")).toBeUndefined();
  expect(await counted("ticketd.client.hedges", "silent")).toBeGreaterThanOrEqual(1);
  expect(await counted("ticketd.client.empty_caches", "cached")).toBe(2);
});
