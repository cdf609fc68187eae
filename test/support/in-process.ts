// Servers and commands inside the test's own process, and calls to them through the generated stubs.
import { promisify } from "node:util";
import { credentials, Metadata } from "@grpc/grpc-js";
import { AdminServiceClient, IdServiceClient, NumberServiceClient } from "../../proto/index.js";
import { startServer } from "../../server/index.js";
import { remoteDatabase } from "../../server/postgres/remote.js";
import { systemRuntime } from "../../server/system/runtime.js";
import { defer } from "./resources.js";
import { ADMIN_TOKEN } from "./ticketd.js";

/** The context of a node command that prints nothing. */
export const QUIET = { runtime: systemRuntime, say() {} };

export const databasesOf = (urls) => urls.map((url) => remoteDatabase(url));

/** A server's or a watcher's log, which keeps its lines. */
export function recordingLog() {
  const lines = [];
  const write = (fields, msg) => void lines.push({ ...fields, msg });
  return { lines, debug: write, info: write, warn: write, error: write };
}

/** On Postgres nodes it takes `ADMIN_TOKEN`, unless it is given tokens or callers of its own. */
export async function serve(options) {
  const rights = options.db &&
    !options.tokens &&
    !options.callers && { adminTokens: [ADMIN_TOKEN] };
  const server = await startServer({ listen: 0, drainTimeoutMs: 100, ...rights, ...options });
  defer(() => server.close());
  return server;
}

/** `call("next", request)` resolves to the response, or to `{ code, reason, message }`. */
export function stubsOf({ address }, ...given) {
  const [token, channelOptions] = given.length > 0 ? given : [ADMIN_TOKEN];
  const [ids, numbers, admin] = [IdServiceClient, NumberServiceClient, AdminServiceClient].map(
    (Stub) => {
      const options = { "grpc.use_local_subchannel_pool": 1, ...channelOptions };
      const stub = new Stub(address, credentials.createInsecure(), options);
      defer(() => stub.close());
      return stub;
    },
  );
  const metadata = new Metadata();
  if (token) metadata.set("authorization", `Bearer ${token}`);
  const call = (method, request = {}) => {
    const stub = [ids, numbers, admin].find((one) => method in one);
    const complete = stub[method].requestDeserialize(Buffer.alloc(0));
    return promisify(stub[method])
      .call(stub, { ...complete, ...request }, metadata)
      .catch(statusOf);
  };
  return { ids, numbers, admin, metadata, call };
}

export function statusOf({ code, details, metadata }) {
  return { code, reason: metadata.get("ticketd-reason")[0], message: details };
}
