// What the commands make of answers that a real server gives only after a fault or a long life.
import { promisify } from "node:util";
import { Metadata, Server, ServerCredentials } from "@grpc/grpc-js";
import { HealthImplementation } from "grpc-health-check";
import { expect, test } from "vitest";
import { AdminServiceService, GetStatusResponse, NodeState, Sequence } from "../../proto/index.js";
import { defer } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";

/** A server that answers each admin call with a fixed message. */
async function answering(answers) {
  const headers = new Metadata();
  const clusterId = answers.getStatus?.clusterId ?? "aaa";
  if (clusterId) headers.set("ticketd-cluster", clusterId);
  const server = new Server();
  new HealthImplementation({ "": "SERVING" }).addToServer(server);
  const handlers = Object.entries(answers).map(([call, answer]) => [
    call,
    (request, reply) => {
      request.sendMetadata(headers);
      reply(null, answer);
    },
  ]);
  server.addService(AdminServiceService, Object.fromEntries(handlers));
  defer(() => server.forceShutdown());
  const bind = promisify(server.bindAsync).bind(server);
  return `127.0.0.1:${await bind("127.0.0.1:0", ServerCredentials.createInsecure())}`;
}

const withStatus = (status) =>
  answering({
    getStatus: GetStatusResponse.fromPartial({ ready: true, clusterId: "aaa", ...status }),
  });

function withSequence(fields) {
  const sequence = Sequence.fromPartial({ name: "s", ...fields });
  return answering({
    getSequence: { sequence },
    advanceSequence: { sequence },
    createSequence: { sequence, created: false },
  });
}

const cli = (line, ...servers) => ticketd([...line.split(" "), "--server", servers.join()]);

test("status shows slow and trusted nodes, and ordered sequences", async () => {
  const node = { address: "db-a:5432/ids", offset: 1, state: NodeState.NODE_STATE_UP };
  const server = await withStatus({
    nodes: [{ ...node, slow: true, trusted: true }],
    sequences: [{ name: "invoices", rangeLeft: 1, ordered: { highest: 42n } }],
    problems: { items: [{ text: "\u001b[2J" }] },
  });
  const { code, stdout } = await cli("status", server, await withStatus({ clusterId: "" }));
  expect(code).toBe(0);
  expect(stdout).toMatch(/cluster aaa.* up, slow, trusted\n.*invoices .* ordered, at 42\n/s);
  expect(stdout).toContain("warning: \\u001b[2J");
});

test("status fails on a mix of clusters, and names both sides", async () => {
  const [a, b] = [await withStatus({}), await withStatus({ clusterId: "bbb" })];
  const { code, stdout, stderr } = await cli("status --json", a, b);
  expect([code, JSON.parse(stdout).map(({ clusterId }) => clusterId)]).toEqual([1, ["aaa", "bbb"]]);
  expect(stderr).toContain(`cluster aaa has ${a}; cluster bbb has ${b}`);
});

test("status fails on a blocked sequence, even beyond its table", async () => {
  const well = Array.from({ length: 30 }, (_, at) => ({ name: `well-${at}` }));
  const items = [{ sequence: "s", text: "it has run out", blocking: true }];
  const server = await withStatus({ sequences: [...well, { name: "s" }], problems: { items } });
  expect(await cli("status", server)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("problem: it has run out"),
  });
});

test("a closed sequence says its cure", async () => {
  const server = await withSequence({ ordered: {}, closed: true, highestMark: 70n });
  expect((await cli("sequence show s", server)).stdout).toMatch(
    /CLOSED.* above 70 .*sequence advance s --past ID --reopen/s,
  );
  expect((await cli("sequence advance s --past 70 --reopen --dry-run", server)).stdout).toMatch(
    /no jump.*opens again/,
  );
  const { stderr } = await cli("sequence advance s --past 90", server);
  expect(stderr).toMatch(/stays closed.*--reopen/);
  expect(stderr).not.toContain("opens again");
});

test("a sequence that has an epoch in seconds can be created again", async () => {
  const bits = { time: 41, datacenter: 5, worker: 5, counter: 12 };
  const server = await withSequence({
    snowflake: { epoch: new Date(1420070400), bits, workers: "0-1023" },
  });
  expect(
    await cli("sequence create s --strategy snowflake --epoch 1420070400", server),
  ).toMatchObject({
    code: 0,
    stderr: 'Sequence "s" exists already, as asked.\n',
  });
});
