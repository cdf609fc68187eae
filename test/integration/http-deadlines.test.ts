// What the core hears of an HTTP caller that will not wait.
import { connect } from "node:net";
import { expect, test } from "vitest";
import { Auth } from "../../server/api/auth.js";
import { Calls } from "../../server/api/calls.js";
import { sourceMethods } from "../../server/api/source-calls.js";
import { serveHttp } from "../../server/transports/http/http-server.js";
import { post } from "../support/http.js";
import { recordingLog } from "../support/in-process.js";
import { defer, until } from "../support/resources.js";

/** Its calls are never answered. */
async function silentServer() {
  const [log, seen] = [recordingLog(), []];
  const handle = (_, { call }) => new Promise(() => seen.push(call));
  const methods = sourceMethods({}).map((method) => ({ ...method, handle }));
  const calls = new Calls(new Auth({}), log, () => undefined);
  const options = { calls, methods, log, maxConnectionAgeMs: 60_000 };
  const server = await serveHttp({ host: "127.0.0.1", port: 0 }, options);
  defer(() => server.destroy());
  return { address: server.address, seen };
}

test.each(["/v1/next/orders", "/v1/assign/invoices"])("%s keeps to a deadline", async (path) => {
  const { address, seen } = await silentServer();
  const headers = { "connect-timeout-ms": "50", "idempotency-key": "k" };
  expect(await post(address, path, { headers })).toMatchObject({ status: 504, reason: "TIMEOUT" });
  expect(seen.map(({ cancelled, deadlineMs }) => [cancelled, typeof deadlineMs])).toEqual([
    [true, "number"],
  ]);
});

test.each(["end", "destroy"])("a caller is gone once it calls %s on its socket", async (hangUp) => {
  const { address, seen } = await silentServer();
  const socket = connect(address.split(":")[1], "127.0.0.1");
  defer(() => socket.destroy());
  socket.write("POST /v1/next/orders HTTP/1.1\r\nhost: localhost\r\n\r\n");
  const call = await until(() => seen[0]);
  expect(call.cancelled).toBe(false);
  socket[hangUp]();
  await until(() => call.cancelled);
});
