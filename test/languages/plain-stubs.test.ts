// What the manual promises to callers that have no client library.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { IdServiceService, NumberServiceService } from "../../proto/index.js";
import { Fleet } from "../support/fleet.js";
import { defer, freePort, launch, until } from "../support/resources.js";
import { BIN, ENV } from "../support/ticketd.js";
import { at, BARE_ENV, python } from "./built.js";

let fleet, proxy;
beforeAll(async () => {
  fleet = await Fleet.start({ nodes: 1, servers: 2, sequences: [] });
  proxy = `127.0.0.1:${await freePort()}`;
  const upstream = fleet.servers.flatMap(({ address }) => ["--server", address]);
  const args = [BIN, "proxy", ...upstream, "--listen", proxy];
  const running = launch(process.execPath, args, { env: ENV });
  await until(() => running.stderr.includes('"msg":"listening"'), 90_000);
});

// Other gRPC servers hang up at the third ping that comes too soon, or with no call open.
test("servers and the proxy answer keepalive pings at any rate, with no call open", async () => {
  for (const address of [fleet.servers[0].address, proxy]) {
    const session = connect(`http://${address}`);
    defer(() => session.destroy());
    await once(session, "connect");
    for (let pings = 0; pings < 100; pings++) await promisify(session.ping).call(session);
    expect(session.closed, address).toBe(false);
  }
});

const [, CONFIG] = /```json\n(.*?)```/s.exec(readFileSync(at("docs/other-languages.md"), "utf8"));

test("the service config retries every call of a caller that is not a stream", () => {
  const named = JSON.parse(CONFIG).methodConfig.flatMap(({ name, retryPolicy }) =>
    retryPolicy ? name.map(({ service, method }) => `/${service}/${method}`) : [],
  );
  const calls = [IdServiceService, NumberServiceService].flatMap(Object.values);
  const unary = calls.filter((call) => !call.requestStream).map(({ path }) => path);
  expect(named.toSorted()).toEqual(unary.toSorted());
});

const WAYS = {
  "through the proxy": () => [proxy],
  directly: () => [`ipv4:${fleet.servers.map(({ address }) => address)}`, CONFIG],
};

test.each(Object.keys(WAYS))("%s, a frozen and a killed server fail no call", async (way) => {
  await fleet.revive();
  const [command, ...args] = python("test/languages/plain_stub.py");
  const caller = spawn(command, [...args, ...WAYS[way]()], { env: BARE_ENV });
  defer(() => caller.kill("SIGKILL") && once(caller, "exit"));
  const lines = createInterface(caller.stdout)[Symbol.asyncIterator]();
  const answers = [];
  const workersOfCalls = async () => {
    caller.stdin.write("\n".repeat(10));
    for (let calls = 0; calls < 10; calls++) answers.push((await lines.next()).value);
    return new Set(answers.slice(-10).map((id) => (BigInt(id) >> 12n) & 1023n)).size;
  };
  for (const signal of ["SIGSTOP", "SIGKILL"]) {
    await until(async () => (await workersOfCalls()) === 2);
    fleet.servers[0].signal(signal);
    await workersOfCalls().finally(() => fleet.servers[0].signal("SIGCONT"));
  }
  expect(answers.filter((answer) => !/^\d+$/.test(answer))).toEqual([]);
  expect(new Set(answers).size).toBe(answers.length);
});
