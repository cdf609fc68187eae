import { promisify } from "node:util";
import { Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import { service as healthService } from "grpc-health-check";
import {
  AdminServiceService,
  GetStatusResponse,
  IdServiceService,
  NumberEntry,
  NumberServiceService,
  Sequence,
} from "../../proto/index.js";
import { defer } from "./resources.js";

let nextId = 1n;

/**
 * A gRPC server that records `StreamBlocks` and `AssignBatch` requests. `behave(request)` may return, or resolve to,
 * `{ code, reason }` for an error, `{ blocks }` for that answer, or nothing for a sound one. Its
 * answers carry the mock's `maxAgeMs`, `ordered`, `maxCached` and `clusterId`.
 * It records the sequences that it creates, or refuses to, in `created`.
 */
export async function mockServer(behave = () => {}, listen = "127.0.0.1:0") {
  const mock = {
    behave,
    requests: [],
    created: [],
    streams: 0,
    opened: 0,
    maxAgeMs: 0,
    clusterId: "mock",
  };
  const metadataOf = (reason) => {
    const metadata = new Metadata();
    if (reason) metadata.set("ticketd-reason", reason);
    if (mock.clusterId) metadata.set("ticketd-cluster", mock.clusterId);
    return metadata;
  };
  const statusOf = ({ code, reason, trailers = {} }) => {
    const metadata = metadataOf(reason);
    for (const [name, value] of Object.entries(trailers)) metadata.set(name, String(value));
    return { code, details: `said ${reason}`, metadata };
  };
  const wrongCluster = (call) => {
    const [expected] = call.metadata.get("ticketd-cluster");
    const wrong = expected && mock.clusterId && expected !== mock.clusterId;
    return wrong ? { code: 14, reason: "WRONG_CLUSTER" } : undefined;
  };
  const unary = (handle) => async (call, reply) => {
    const answer = wrongCluster(call) ?? (await handle(call.request));
    if (answer.code) return reply(statusOf(answer));
    call.sendMetadata(metadataOf());
    reply(null, answer);
  };
  const server = new Server();
  server.addService(healthService, { check: unary(() => ({ status: "SERVING" })) });
  server.addService(AdminServiceService, {
    getStatus: unary(() => GetStatusResponse.create({ clusterId: mock.clusterId ?? "unsaid" })),
    getSequence: unary(({ name }) => {
      const max = nextId - 1n + BigInt(mock.left ?? 2 ** 62);
      return { sequence: Sequence.create({ name, autoIncrement: { max } }) };
    }),
    createSequence: unary(async ({ sequence }) => {
      mock.created.push(sequence);
      return (await mock.behave(sequence)) ?? { sequence, created: true };
    }),
  });
  server.addService(NumberServiceService, {
    assignBatch: unary(async (batch) => {
      mock.requests.push(batch);
      const results = batch.requests.map(async (request) => {
        const error = await mock.behave(request);
        if (error) return { error: { message: `said ${error.reason}`, ...error } };
        return { entry: NumberEntry.create({ ...request, caller: mock.address }) };
      });
      return { results: await Promise.all(results) };
    }),
  });
  server.addService(IdServiceService, {
    streamBlocks(call) {
      mock.streams++;
      mock.opened++;
      call.on("cancelled", () => mock.streams--).on("end", () => call.end());
      call.on("data", async (request) => {
        if (wrongCluster(call)) return call.emit("error", statusOf(wrongCluster(call)));
        mock.requests.push(request);
        const { code, reason, trailers, blocks } = (await mock.behave(request)) ?? {};
        if (code) return call.emit("error", statusOf({ code, reason, trailers }));
        const sound = [{ first: nextId, step: 1n, count: request.count }];
        nextId += BigInt(request.count);
        const { maxAgeMs, ordered, maxCached } = mock;
        // Only the first has an effect.
        call.sendMetadata(metadataOf());
        call.write({ blocks: blocks ?? sound, maxAgeMs, ordered, maxCached });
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

/** A mock with these fields, such as `{ clusterId }`. */
export const mockWith = async (fields) => Object.assign(await mockServer(), fields);

/** A mock with `size` IDs in all, which refuses a request that does not fit. `left` counts down. */
export async function mockOfRange(size) {
  const mock = await mockWith({ left: size });
  mock.behave = ({ count }) => {
    if (count > mock.left) return { code: 11, reason: "SEQUENCE_EXHAUSTED" };
    mock.left -= count;
    mock.maxCached = Math.floor(mock.left / 64);
  };
  return mock;
}

export const never = () => new Promise(() => {});

export const requestsTo = (mocks) => mocks.reduce((sum, mock) => sum + mock.requests.length, 0);
