// A client's life: its options, and what it leaves behind.
import { createHook } from "node:async_hooks";
import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { createClient } from "../../client/index.js";
import { connect, times } from "../support/fleet.js";
import { Ledger } from "../support/ledger.js";
import { mockServer } from "../support/mock-server.js";
import { ROOT } from "../support/programs.js";
import { freePort, run, until } from "../support/resources.js";

test.each([
  [{ servers: [] }, /1 to 256 addresses/],
  [{ servers: ["http://ids:1"] }, /no scheme/],
  [{ servers: ["postgres://u:hunter2@db/x"] }, /got a URL with credentials$/],
  [{ servers: ["127.0.0.1"], timeoutMs: NaN }, /timeoutMs must be/],
  [{ servers: ["127.0.0.1"], token: "two words" }, /without spaces$/],
  [{ servers: ["127.0.0.1"], tls: { ca: "ca.pem" } }, /must be PEM/],
  [{ servers: ["127.0.0.1"], tls: { ca: "" } }, /tls.ca is empty/],
  [{ servers: ["127.0.0.1"], tls: { ca: Buffer.from("\n") } }, /tls.ca is empty/],
  [{ servers: ["127.0.0.1"], tls: { servername: "ids:443" } }, /no scheme or port/],
  [{ servers: ["127.0.0.1"], clusterId: " " }, /clusterId must be the id/],
  [{ servers: ["127.0.0.1"], routing: "sticky" }, /"round-robin" or "by-sequence"/],
  [
    { servers: ["127.0.0.1"], clusterID: "x" },
    /clusterID is not an option. Did you mean clusterId/,
  ],
  [{ server: ["127.0.0.1"] }, /server is not an option. Did you mean servers/],
  [{ servers: ["127.0.0.1"], tls: { serverName: "a" } }, /tls.serverName .* mean servername/],
  [
    { servers: ["127.0.0.1"], password: "hunter2" },
    /^password is not an option. There are: [^2]*$/,
  ],
  [{ servers: ["127.0.0.1"], tls: { key: 5 } }, /tls.key must be PEM/],
  [{ servers: "127.0.0.1" }, /servers must be an array/],
  [{ servers: ["127.0.0.1"], fallbackServers: ["http://far"] }, /no scheme/],
  [undefined, /the options must be an object/],
])("refuses the options %j", (options, message) => {
  expect(() => createClient(options)).toThrow(message);
});

test.each([
  [(client) => client.prefetch("a", { maxAge: 5 }), /Did you mean maxAgeMs/],
  [(client) => client.next("a", { timeout: 5 }), /Did you mean timeoutMs/],
  [(client) => client.assign("a", { key: "k", scop: "s" }), /Did you mean scope/],
  [(client) => client.assign("a", "k"), /give { key, scope, date }/],
  [(client) => client.assign("a", { key: 7 }), /key must be text .* got a number/],
  [(client) => client.assign("a", { key: "é".repeat(128) }), /got 256 bytes/],
  [(client) => client.assign("a", { key: "\ud800" }), /key must be text/],
  [(client) => client.assign("a", { key: "k", date: new Date() }), /date must be text/],
  [(client) => client.findNumber("a", { key: "k", number: 1n }), /either a key or a number/],
  [({ admin }) => admin.advanceSequence("a", 1n, { dryrun: true }), /Did you mean dryRun/],
  [({ admin }) => admin.advanceNumbers("a", [{ past: 1n }, { past: 2 }]), /^row 2: past must/],
  [({ admin }) => admin.updateSequence("a", { retire: true }), /Did you mean retired/],
  [
    ({ admin }) =>
      admin.createSequence({ name: "a", ordered: { dated: { period: 1, zon: "UTC" } } }),
    /ordered.dated.zon is not an option. Did you mean zone/,
  ],
])("refuses %s before anything is sent", async (call, message) => {
  const client = connect(`127.0.0.1:${await freePort()}`);
  await expect((async () => call(client))()).rejects.toThrow(message);
});

test("a timeout beyond what a timer holds is cut to that, and does not end at once", async () => {
  const client = connect(await mockServer(() => sleep(20)), { timeoutMs: Infinity });
  const ids = [await client.next("a"), await client.next("a", { timeoutMs: 2 ** 32 })];
  expect(ids[1]).toBeGreaterThan(ids[0]);
});

describe("leaving nothing behind", () => {
  test("after a million calls, with aborts and timeouts among them", async () => {
    const mocks = await times(2, () => mockServer(() => sleep(2)));
    const timers = new Set();
    let made = 0;
    const hook = createHook({
      init(id, type) {
        if (type !== "Timeout") return;
        const maker = new Error().stack
          .split("\n")
          .slice(2)
          .find((line) => line.includes(ROOT));
        if (!maker?.includes(`${ROOT}client/`)) return;
        timers.add(id);
        made++;
      },
      destroy: (id) => timers.delete(id),
    }).enable();
    onTestFinished(() => hook.disable());
    const client = connect(mocks, { timeoutMs: 60_000 });
    const { signal } = new AbortController();
    const ledger = new Ledger();
    const reasons = new Set();
    for (let round = 0; round < 200; round++) {
      const doomed = new AbortController();
      const options = [{ signal }, { signal: doomed.signal }, { timeoutMs: 1 }];
      const calls = Array.from({ length: 5000 }, (_, at) =>
        client.next(`s${at % 3}`, options[at % 100]),
      );
      process.nextTick(() => doomed.abort());
      for (const { value, reason } of await Promise.allSettled(calls)) {
        if (reason) reasons.add(reason.reason);
        else ledger.add([value]);
      }
    }
    expect([...reasons].sort()).toEqual(["ABORTED", "TIMEOUT"]);
    expect([ledger.count >= 980_000, ledger.repeats()]).toEqual([true, 0]);
    expect(getEventListeners(signal, "abort")).toEqual([]);
    await until(() => mocks.every((mock) => mock.streams === 0));
    expect(made).toBeGreaterThan(200);
    await until(() => timers.size === 0);
  });

  test("a script that forgets close() exits, and has loaded no server code", async () => {
    const { address } = await mockServer();
    const script = `
      import { createRequire } from "node:module";
      import { createClient } from "ticketd/client";
      import "ticketd/codec";
      const client = createClient({ servers: ["${address}", "127.0.0.1:${await freePort()}"] });
      console.log(typeof (await client.next()), typeof (await client.prefetch().next()));
      console.log(Object.keys(createRequire(import.meta.url).cache).some((p) => /\\/(pg|pino)\\//.test(p)));`;
    const outcome = await run(process.execPath, ["--input-type=module", "-e", script], {
      cwd: ROOT,
    });
    expect(outcome).toEqual({ code: 0, stdout: "bigint bigint\nfalse\n", stderr: "" });
  });
});
