// Which cluster answers, as a plain stub sees it.
import { once } from "node:events";
import { credentials, makeClientConstructor, Metadata } from "@grpc/grpc-js";
import { service as HealthService } from "grpc-health-check";
import { beforeAll, expect, test } from "vitest";
import { Auth } from "../../server/api/auth.js";
import { Calls } from "../../server/api/calls.js";
import { serve, stubsOf } from "../support/in-process.js";
import { defer } from "../support/resources.js";

const OTHER = "00000000-0000-4000-8000-000000000000";
let stubs, health, own;

beforeAll(async () => {
  const server = await serve({ inMemory: true, tokens: ["s3cret-token"] });
  stubs = stubsOf(server, "s3cret-token");
  own = (await stubs.call("getStatus")).clusterId;
  const Health = makeClientConstructor(HealthService, "Health");
  health = new Health(server.address, credentials.createInsecure());
  defer(() => health.close());
});

const CALLS = {
  Next: (metadata, sequence) => stubs.ids.next({ sequence }, metadata, () => {}),
  GetSequence: (metadata, name) => stubs.admin.getSequence({ name }, metadata, () => {}),
  StreamBlocks: (metadata, sequence) =>
    stubs.ids.streamBlocks(metadata).end({ sequence, count: 1 }).resume(),
  Check: (metadata, name) =>
    health.Check({ service: name === "default" ? "" : name }, metadata, () => {}),
};

/** `headers` is undefined if the answer was trailers alone. */
async function outcomeOf(method, { sequence = "default", cluster, metadata = stubs.metadata }) {
  const sent = metadata.clone();
  if (cluster !== undefined) sent.set("ticketd-cluster", cluster);
  let headers;
  const call = CALLS[method](sent, sequence).on("metadata", (got) => (headers = got.getMap()));
  const status = await new Promise((resolve) => call.on("error", () => {}).on("status", resolve));
  return { code: status.code, headers, trailers: status.metadata.getMap() };
}

test.each(Object.keys(CALLS))("%s names its cluster, and keeps to it", async (method) => {
  for (const cluster of [undefined, "", own, own.toUpperCase()]) {
    expect(await outcomeOf(method, { cluster })).toMatchObject({
      code: 0,
      headers: { "ticketd-cluster": own },
    });
  }
  // With headers before it, an error would be beyond a stub's retry policy.
  expect(await outcomeOf(method, { sequence: "nope" })).toMatchObject({
    code: 5,
    headers: undefined,
    trailers: { "ticketd-cluster": own },
  });
  expect(await outcomeOf(method, { cluster: OTHER, metadata: new Metadata() })).toMatchObject({
    code: 14,
    headers: undefined,
    trailers: { "ticketd-cluster": own, "ticketd-reason": "WRONG_CLUSTER" },
  });
});

test("a stream that asks for nothing still hears of the cluster", async () => {
  const [status] = await once(stubs.ids.streamBlocks(stubs.metadata).end().resume(), "status");
  expect(status.metadata.get("ticketd-cluster")).toEqual([own]);
});

test.each([
  ["caller", "WRONG_CLUSTER"],
  ["admin", "NO_NODE"],
])("a server that learns its cluster during a %s's call answers %s", async (right, reason) => {
  let clusterId;
  const calls = new Calls(Object.assign(new Auth({}), { local: true }), console, () => clusterId);
  const method = { right, sequenceOf: () => "orders", handle: async () => (clusterId = own) };
  const error = await new Promise((reply) => calls.answer(method, {}, { cluster: OTHER }, reply));
  expect(error.reason).toBe(reason);
});
