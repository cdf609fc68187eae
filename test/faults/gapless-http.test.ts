// Gapless numbers through three servers on three nodes, while those are killed and frozen in turn.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet, connect, times } from "../support/fleet.js";
import { judgeNumbers } from "../support/gapless-judge.js";
import { post } from "../support/http.js";
import { programs } from "../support/programs.js";
import { freePort, until } from "../support/resources.js";

const SCOPES = ["acme", "globex", "initech"];

describe.skipIf(!programs.postgres)("gapless numbers under faults", () => {
  let fleet, ports;
  beforeAll(async () => {
    const sequences = ["plain", "typed"].map((name) => ({ name, gapless: {} }));
    fleet = await Fleet.start({ nodes: 3, servers: 1, sequences });
    await fleet.servers.pop().kill();
    ports = await times(3, freePort);
    for (const port of ports) await fleet.addServer(["--rest-listen", String(port)]);
  });

  /** Six callers, two in each scope, call `assign` with one new key after another. */
  function startCallers(assign) {
    const calls = [];
    let stopped = false;
    const done = times(6, async (caller) => {
      for (let n = 0; !stopped; n++) {
        const [scope, key] = [SCOPES[caller % SCOPES.length], `${caller}-${n}`];
        const startedAt = performance.now();
        const number = await assign({ scope, key }, caller + n);
        calls.push({ scope, key, period: "", number, startedAt, endedAt: performance.now() });
        await sleep(10);
      }
    });
    return {
      /** Resolves once more calls have succeeded, and rejects if one has failed. */
      goOn() {
        const target = calls.length + 24;
        return Promise.race([done, until(() => calls.length >= target, 90_000)]);
      },
      async stop() {
        stopped = true;
        await done;
        return calls;
      },
    };
  }

  const FAULTS = {
    async killServer(at, during) {
      await fleet.servers[at].kill();
      await during();
      await fleet.servers[at].start();
    },
    async freezeServer(at, during) {
      fleet.servers[at].signal("SIGSTOP");
      await during().finally(() => fleet.servers[at].signal("SIGCONT"));
    },
    async killNode(at, during) {
      await fleet.nodes[at].stop("immediate");
      await during();
      await fleet.nodes[at].start();
    },
    async freezeNode(at, during) {
      fleet.nodes[at].freeze();
      await during().finally(() => fleet.nodes[at].thaw());
    },
  };

  async function expectOneToN(sequence, calls) {
    for (const scope of SCOPES) {
      const numbers = calls
        .filter((call) => call.scope === scope)
        .map((call) => Number(call.number));
      expect(numbers.sort((a, b) => a - b)).toEqual(numbers.map((_, at) => at + 1));
    }
    const ledger = [];
    for await (const { scope, key, number } of connect(fleet.servers).listNumbers(sequence))
      ledger.push({ scope, key, number, period: "" });
    expect(ledger).toHaveLength(calls.length);
    expect(judgeNumbers({ calls, ledger })).toEqual([]);
  }

  test("plain HTTP callers that go round the servers and retry end with 1 to N", async () => {
    let retries = 0;
    const callers = startCallers(async ({ scope, key }, first) => {
      for (let turn = first; ; turn++, retries++) {
        const answer = await post(`:${ports[turn % 3]}`, `/v1/assign/plain?scope=${scope}`, {
          headers: { "idempotency-key": key },
          signal: AbortSignal.timeout(400),
        }).catch(() => undefined);
        if (answer?.status === 200) return BigInt(answer.text);
        await sleep(5);
      }
    });
    await callers.goOn();
    await FAULTS.killServer(0, () => FAULTS.freezeNode(0, callers.goOn));
    await FAULTS.freezeServer(1, () => FAULTS.killNode(1, callers.goOn));
    // With no majority, every call fails for a while.
    await FAULTS.freezeNode(2, () => FAULTS.freezeNode(0, () => sleep(1000)));
    await callers.goOn();
    await expectOneToN("plain", await callers.stop());
    expect(retries).toBeGreaterThan(0);
  });

  test("the typed client fails no call at the loss of any one server, or of a node", async () => {
    await fleet.revive();
    const client = connect(fleet.servers);
    const isWell = async (server) =>
      (await connect(server).admin.getStatus()).nodes.every((node) => node.state === 1);
    for (const server of fleet.servers) await until(() => isWell(server));
    const callers = startCallers(async (what) => (await client.assign("typed", what)).number);
    await callers.goOn();
    // One of the three is the server that the client has chosen.
    for (const at of [0, 1, 2]) await FAULTS.freezeServer(at, callers.goOn);
    for (const at of [0, 1, 2]) await FAULTS.killServer(at, callers.goOn);
    await FAULTS.freezeNode(0, callers.goOn);
    for (const server of fleet.servers) await until(() => isWell(server));
    await FAULTS.killNode(2, callers.goOn);
    await expectOneToN("typed", await callers.stop());
  });
});
