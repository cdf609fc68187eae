import { promisify } from "node:util";
import { Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import { HealthImplementation } from "grpc-health-check";
import { IdServiceService } from "../../proto/index.js";
import { defer } from "./resources.js";

let nextId = 1n;

/**
 * A gRPC server that records `StreamBlocks` requests. `behave(request)` may return, or resolve to,
 * `{ code, reason }` for an error, `{ blocks }` for that answer, or nothing for a sound one.
 */
export async function mockServer(behave = () => {}, listen = "127.0.0.1:0") {
  const mock = { behave, requests: [], streams: 0, opened: 0, maxAgeMs: 0 };
  const server = new Server();
  new HealthImplementation({ "": "SERVING" }).addToServer(server);
  server.addService(IdServiceService, {
    streamBlocks(call) {
      mock.streams++;
      mock.opened++;
      call.on("cancelled", () => mock.streams--).on("end", () => call.end());
      call.on("data", async (request) => {
        mock.requests.push(request);
        const { code, reason, blocks } = (await mock.behave(request)) ?? {};
        if (code) {
          const metadata = new Metadata();
          metadata.set("ticketd-reason", reason);
          return call.emit("error", { code, details: `said ${reason}`, metadata });
        }
        const sound = [{ first: nextId, step: 1n, count: request.count }];
        nextId += BigInt(request.count);
        call.write({ blocks: blocks ?? sound, maxAgeMs: mock.maxAgeMs });
      });
    },
  });
  mock.port = await promisify(server.bindAsync).call(
    server,
    listen,
    ServerCredentials.createInsecure(),
  );
  mock.address = `127.0.0.1:${mock.port}`;
  mock.stop = () => server.forceShutdown();
  defer(mock.stop);
  return mock;
}

export const never = () => new Promise(() => {});
