import { createServer } from "node:http";
import { listen, type Port, type TransportOptions } from "../transports/listen.js";
import type { ListenAddress } from "../options.js";
import { systemRuntime } from "../system/runtime.js";
import { createMetrics, METRICS_TYPE, type MetricSources } from "./metrics.js";
import { createStatusPage, PAGE_HEADERS } from "./page/status-page.js";
import { Usage } from "./usage.js";

const MAX_CONNECTIONS = 100;

/** Serves the status page, /metrics and the probes. None needs a token, and the probes ask no node. */
export function startMonitor(
  at: ListenAddress,
  sources: MetricSources & Pick<TransportOptions, "calls" | "log" | "isReady">,
): Promise<Port> {
  const usage = new Usage(() => systemRuntime.monotonicMs());
  sources.calls.observer = usage;
  const metrics = createMetrics(sources, usage);
  const page = createStatusPage(sources.report, usage);
  const server = createServer(
    { headersTimeout: 5000, requestTimeout: 5000 },
    (request, response) => {
      const send = (status: number, body: string, type = "text/plain; charset=utf-8") =>
        response.writeHead(status, { "content-type": type }).end(body);
      const path = request.url?.replace(/\/?(\?.*)?$/, "");
      if (request.method !== "GET" && request.method !== "HEAD") {
        response.setHeader("allow", "GET, HEAD");
        send(405, "only GET and HEAD\n");
      } else if (path === "") {
        const query = new URLSearchParams(request.url?.replace(/^[^?]*/, ""));
        page(query.get("find") ?? "").then(
          (html) => response.writeHead(200, PAGE_HEADERS).end(html),
          () => send(500, "the status could not be collected\n"),
        );
      } else if (path === "/livez") {
        // Whatever the nodes do: a restart would only lose the reserve.
        send(200, "live\n");
      } else if (path === "/readyz") {
        if (sources.isReady()) send(200, "ready\n");
        else send(503, "not ready: draining, or no node and nothing in reserve\n");
      } else if (path === "/metrics") {
        metrics().then(
          (text) => send(200, text, METRICS_TYPE),
          () => send(500, "the metrics could not be collected\n"),
        );
      } else {
        send(404, "try /, /metrics, /livez or /readyz\n");
      }
    },
  );
  return listen(server, at, sources.log, MAX_CONNECTIONS);
}
