import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { ROOT } from "../support/programs.js";
import { defer } from "../support/resources.js";
import { Callers } from "./callers.js";
import { Example, EXAMPLES } from "./examples.js";
import { directly, startServers, throughProxy } from "./ways.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const failuresOf = (callers) =>
  Object.fromEntries(
    Object.entries(callers.takeTallies()).map(([name, { failures }]) => [name, failures]),
  );

let servers;
beforeAll(async () => {
  servers = await startServers();
});

test("the examples use the service configs of the manual", () => {
  const blocks = read("docs/other-languages.md").matchAll(/```json\n(.*?)```/gs);
  const [config, hedgingPolicy] = [...blocks].map(([, json]) => JSON.parse(json));
  const configOf = (folder) => JSON.parse(read(`examples/${folder}/service-config.json`));
  expect(configOf("go")).toEqual(config);
  expect(configOf("python")).toEqual(config);
  const methodConfig = [{ ...config.methodConfig[0], retryPolicy: undefined, ...hedgingPolicy }];
  expect(configOf("java/src/main/resources")).toEqual({ ...config, methodConfig });
});

test.each(Object.keys(EXAMPLES))(
  "%s prints an ID, or why it has none, and ends with its input",
  async (language) => {
    const example = new Example(language, servers[0].address);
    const id = await example.next(" default\r");
    expect(await example.next("default")).toBeGreaterThan(id);
    expect(await example.next("nope")).toMatch(/^failed: .*not_?found.*"nope"/i);
    expect(await example.end()).toBe(0);
  },
);

// Other gRPC servers hang up at the third ping that comes too soon, or with no call open.
test("servers and the proxy answer keepalive pings at any rate, with no call open", async () => {
  const { Go: proxy } = await throughProxy(servers);
  for (const address of [servers[0].address, proxy.target]) {
    const session = connect(`http://${address}`);
    defer(() => session.destroy());
    await once(session, "connect");
    for (let pings = 0; pings < 100; pings++) await promisify(session.ping).call(session);
    expect(session.closed, address).toBe(false);
  }
});

test("through the proxy, no call fails and no ID repeats while servers are frozen and killed", async () => {
  const callers = await Callers.start(await throughProxy(servers));
  for (const server of servers) {
    await callers.reach(servers);
    server.signal("SIGSTOP");
    await callers.succeed(50);
    server.signal("SIGCONT");
  }
  // Until only the last is left.
  await callers.reach(servers);
  for (const server of servers.slice(0, -1)) {
    await server.kill();
    await callers.succeed(50);
  }
  await callers.stop();
  expect(failuresOf(callers)).toEqual({ Go: [], Python: [], Java: [] });
  expect(callers.repeats()).toBe(0);
});

test("directly, each language gets past a frozen server and a killed one, and no ID repeats", async () => {
  await Promise.all(
    servers.filter(({ running }) => !running.alive).map((server) => server.start()),
  );
  const callers = await Callers.start(await directly(servers));
  await callers.reach(servers);
  callers.takeTallies();

  // One call in three meets it until it is dropped, or hedged. Without keepalive that never ends.
  servers[0].signal("SIGSTOP");
  await callers.succeed(50);
  expect(failuresOf(callers)).toMatchObject({ Python: [], Java: [] });

  // Only an answer that had begun is not retried, and a caller has one call open.
  await servers[1].kill();
  await callers.succeed(50);
  for (const failures of Object.values(failuresOf(callers))) {
    expect(failures.length, String(failures)).toBeLessThanOrEqual(1);
  }

  servers[0].signal("SIGCONT");
  await callers.reach([servers[0], servers[2]]);
  expect(callers.repeats()).toBe(0);
});
