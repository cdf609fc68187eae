// How the client turns `assign` calls into requests. A mock's entries have its address as `caller`.
import { expect, test } from "vitest";
import { AssignBatchRequest } from "../../proto/index.js";
import { connect, PATIENT, times } from "../support/fleet.js";
import { mockServer, never } from "../support/mock-server.js";

const sizesOf = ({ requests }) => requests.map((batch) => batch.requests.length);

test("a crowd in a loop shares each request, and each caller gets its own key's entry", async () => {
  const mock = await mockServer();
  const client = connect(mock, PATIENT);
  await times(64, async (caller) => {
    for (let calls = 0; calls < 3; calls++) {
      const document = { key: `${caller}-${calls}`, scope: `s${caller % 5}` };
      expect(await client.assign("invoices", document)).toMatchObject(document);
    }
  });
  expect(sizesOf(mock)).toEqual([64, 64, 64]);
});

test.each([
  ["short", 2500, (at) => ({ key: `k${at}` })],
  ["long", 700, (at) => ({ key: `${at}`.padEnd(87, "語").slice(0, 85), scope: "é".repeat(64) })],
])("many %s keys are split within a request's limits", async (_, count, documentOf) => {
  const mock = await mockServer();
  const client = connect(mock, PATIENT);
  await times(count, (at) =>
    client.assign("i".repeat(64), { ...documentOf(at), date: "2026-03-31" }),
  );
  const bytes = mock.requests.map((batch) => AssignBatchRequest.encode(batch).finish().length);
  expect(Math.max(...sizesOf(mock))).toBeLessThanOrEqual(1000);
  expect(Math.max(...bytes)).toBeLessThanOrEqual(64 * 1024);
  expect(bytes.length).toBeLessThan(8);
});

test("every client takes a sequence to the same server", async () => {
  const mocks = await times(3, () => mockServer());
  const clients = [mocks, mocks.toReversed()].map((list) => connect(list, PATIENT));
  const servedBy = new Set();
  for (let calls = 0; calls < 8; calls++) {
    servedBy.add((await clients[calls % 2].assign("invoices", { key: `${calls}` })).caller);
  }
  expect(servedBy.size).toBe(1);
});

test("only the keys that a server could not serve move on", async () => {
  const errors = {
    reused: { code: 6, reason: "KEY_REUSED" },
    over: { code: 8, reason: "QUOTA_EXCEEDED", retryAfterMs: 40 },
    unlucky: { code: 14, reason: "NO_MAJORITY" },
  };
  const asked = [];
  const behave = ({ key }) => asked.push(key) <= 4 && errors[key];
  const client = connect(await times(2, () => mockServer(behave)), PATIENT);
  const keys = ["fine", ...Object.keys(errors)];
  const [fine, reused, over, unlucky] = await Promise.all(
    keys.map((key) => client.assign("invoices", { key }).catch((error) => error)),
  );
  expect(asked).toEqual([...keys, "unlucky"]);
  expect([reused, over]).toMatchObject([errors.reused, errors.over]);
  expect([fine.key, unlucky.key, unlucky.caller === fine.caller]).toEqual([
    "fine",
    "unlucky",
    false,
  ]);
});

test("a silent server is passed by, and a timeout or a close ends the calls that wait", async () => {
  let silent;
  const mocks = await times(2, (at) => mockServer(() => (silent ??= at) === at && never()));
  const client = connect(mocks);
  expect((await client.assign("invoices", { key: "a" })).caller).toBe(mocks[1 - silent].address);
  for (const mock of mocks) mock.behave = never;
  const waiting = client.assign("invoices", { key: "b" }).catch((error) => error);
  await expect(client.assign("invoices", { key: "c" }, { timeoutMs: 50 })).rejects.toMatchObject({
    reason: "TIMEOUT",
  });
  await client.close();
  expect((await waiting).reason).toBe("CLOSED");
});
