// OpenTelemetry's instrumentation of grpc-js, which must be loaded first, and so gets a process.
import { describe, expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs, ROOT } from "../support/programs.js";
import { mustRun } from "../support/resources.js";

const PROGRAM = `
const { SpanKind, trace } = require("@opentelemetry/api");
const { GrpcInstrumentation } = require("@opentelemetry/instrumentation-grpc");
const sdk = require("@opentelemetry/sdk-trace-node");
const exporter = new sdk.InMemorySpanExporter();
const started = [];
const counter = { onStart: (span) => started.push(span), onEnd() {} };
const spanProcessors = [new sdk.SimpleSpanProcessor(exporter), counter];
new sdk.NodeTracerProvider({ spanProcessors }).register();
new GrpcInstrumentation();
require("@grpc/grpc-js");

(async () => {
  const { createClient } = await import("ticketd/client");
  const { startServer } = await import("ticketd/server");
  const server = await startServer({ db: [process.argv[1]], listen: 0 });
  const client = createClient({ servers: [server.address], timeoutMs: 30000 });
  await trace.getTracer("application").startActiveSpan("request", async (span) => {
    await client.next("orders");
    await client.admin.getSequence("orders");
    await client.admin.getSequence("nope").catch(() => {});
    span.end();
  });
  await client.close();
  await server.close();
  process.once("beforeExit", () => {
    const spans = exporter.getFinishedSpans().map((span) => ({
      name: span.name,
      kind: SpanKind[span.kind],
      parent: span.parentSpanContext?.spanId,
      ...span.spanContext(),
    }));
    console.log(JSON.stringify({ open: started.filter((s) => !s.ended).map((s) => s.name), spans }));
  });
})();
`;

describe.skipIf(!programs.postgres)("with OpenTelemetry's gRPC instrumentation", () => {
  test("the client's and the server's spans of a call end, and are of one trace", async () => {
    const { urls } = await Fleet.within([await Postgres.create()]);
    const args = ["--input-type=commonjs", "--eval", PROGRAM, urls[0]];
    const { open, spans } = JSON.parse(await mustRun(process.execPath, args, { cwd: ROOT }));
    expect(open).toEqual([]);
    const of = (kind, method) => spans.filter((s) => s.kind === kind && s.name.endsWith(method));
    for (const [method, count] of Object.entries({ "/StreamBlocks": 1, "/GetSequence": 2 })) {
      const [sent, served] = [of("CLIENT", method), of("SERVER", method)];
      expect(sent.length, method).toBeGreaterThanOrEqual(count);
      expect(served.map(({ traceId, parent }) => [traceId, parent]).sort()).toEqual(
        sent.map(({ traceId, spanId }) => [traceId, spanId]).sort(),
      );
    }
    const { traceId } = spans.find(({ name }) => name === "request");
    expect(of("SERVER", "/GetSequence")).toMatchObject([{ traceId }, { traceId }]);
  });
});
