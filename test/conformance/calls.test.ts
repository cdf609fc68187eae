// What each call gives, and how it fails, while the servers are well.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { decodeSnowflake } from "../../client/codec/index.js";
import { rendezvousOrder } from "../../client/failover/rendezvous.js";
import { selfSigned } from "../support/certificates.js";
import { Fleet, times } from "../support/fleet.js";
import { isIncreasing, Ledger } from "../support/ledger.js";
import { Proxy } from "../support/proxy.js";
import { tempDirectory } from "../support/resources.js";
import { Drivers, failureOf, reasonOf } from "./driver.js";

const PATIENT = { timeoutMs: 30_000 };

let fleet, drivers;
beforeAll(async () => {
  drivers = new Drivers();
  fleet = await Fleet.start({
    nodes: 1,
    servers: 2,
    sequences: [
      "orders",
      { name: "customers", autoIncrement: {}, template: "cus_{secret62:11}{check}" },
      { name: "invoices", gapless: {} },
    ],
  });
});
beforeEach(() => drivers.open(fleet.servers, PATIENT));

/** A sequence that only this client uses. */
async function ownSequence(driver, name, definition) {
  await fleet.client.admin.createSequence(
    { name: `${name}.${driver.slug}`, ...definition },
    PATIENT,
  );
  return `${name}.${driver.slug}`;
}

function repeatsAmong(lists) {
  const ledger = new Ledger();
  for (const ids of lists) ledger.add(ids);
  return ledger.repeats();
}

test("no ID repeats among single calls, batches and a prefetch that threads share", async () => {
  for (const sequence of ["orders", "default"]) {
    const drawn = await drivers.each(async (driver) => {
      const batch = await driver.nextBatch(sequence, 5000);
      expect([batch.length, isIncreasing(batch)]).toEqual([5000, true]);
      const fresh = times(4, () => driver.next(sequence, 10));
      const cached = times(4, () => driver.prefetch(sequence, 20_000));
      return [batch, ...(await Promise.all([fresh, cached])).flat()];
    });
    expect(repeatsAmong(drawn.flat())).toBe(0);
  }
});

test("a batch or a refill of more than a Snowflake layout gives at once is split", async () => {
  const [first] = await drivers.each(async (driver) => {
    const snowflake = { bits: { time: 41, datacenter: 5, worker: 5, counter: 1 } };
    const sequence = await ownSequence(driver, "slow", { snowflake });
    const batch = await driver.nextBatch(sequence, 2100);
    expect([batch.length, isIncreasing(batch)]).toEqual([2100, true]);
    return [batch, await driver.prefetch(sequence, 3000)];
  });
  expect(repeatsAmong(first)).toBe(0);
});

test("a name stands for its addresses, and a list may be untidy", () =>
  drivers.each(async (driver) => {
    await driver.open([` LocalHost:${fleet.servers[0].address.split(":")[1]} `, ""], PATIENT);
    expect(await driver.next("orders", 4)).toHaveLength(4);
    expect(await driver.call("clusterId")).toBe(fleet.client.clusterId);
  }));

test("every failure has its reason", () =>
  drivers.each(async (driver) => {
    const reasons = {
      UNKNOWN_SEQUENCE: [() => driver.next("nope"), () => driver.prefetch("nope")],
      INVALID_NAME: [() => driver.next("Orders"), () => driver.prefetch("orders\n")],
      INVALID_COUNT: [() => driver.nextBatch("orders", 0), () => driver.nextBatch("orders", 2e9)],
      WRONG_STRATEGY: [() => driver.next("invoices"), () => driver.assign("orders", "k")],
      INVALID_ID: [() => driver.call("toText", { sequence: "customers", id: "-1" })],
      INVALID_ARGUMENT: [
        () => driver.assign("invoices", ""),
        () => driver.assign("invoices", "k".repeat(100_000)),
        () => driver.open([]),
        () => driver.open("http://127.0.0.1:1"),
        () => driver.open(fleet.servers, { token: "two words" }),
      ],
    };
    for (const [reason, calls] of Object.entries(reasons)) {
      for (const call of calls) expect(await reasonOf(call()), String(call)).toBe(reason);
    }
    const { message } = await failureOf(driver.open("postgres://me:s3cret@127.0.0.1/ids"));
    expect(message).not.toContain("s3cret");
  }));

test("a text goes both ways, and a typo is refused", () =>
  drivers.each(async (driver) => {
    const sequence = "customers";
    const { id, text } = await driver.call("nextText", { sequence });
    expect(text).toMatch(/^cus_\w{12}$/);
    expect(await driver.call("toText", { sequence, id })).toBe(text);
    const parsed = await driver.call("parseText", { sequence, text: ` ${text} ` });
    expect(parsed).toEqual({ id, scope: "", period: "" });
    const typo = text.slice(0, -1) + (text.endsWith("0") ? "1" : "0");
    expect(await reasonOf(driver.call("parseText", { sequence, text: typo }))).toBe("INVALID_ID");
  }));

describe("a prefetch", () => {
  test("gives no Snowflake ID that has expired", () =>
    drivers.each(async (driver) => {
      await driver.prefetch("default", 3);
      await sleep(1100);
      const askedAtMs = Date.now();
      const [id] = await driver.prefetch("default");
      // The cached ones are from before the pause.
      expect(decodeSnowflake(id).time.getTime()).toBeGreaterThan(askedAtMs - 1000);
    }));

  test("uses a small range to its end", () =>
    drivers.each(async (driver) => {
      const sequence = await ownSequence(driver, "small", { autoIncrement: { max: 300n } });
      await driver.open(fleet.servers[0], PATIENT);
      const ids = [];
      const drain = async () => {
        while (ids.length <= 300) ids.push(...(await driver.prefetch(sequence)));
      };
      expect(await reasonOf(drain())).toBe("SEQUENCE_EXHAUSTED");
      const step = ids[1] - ids[0];
      expect(ids).toEqual(ids.map((_, at) => 1n + BigInt(at) * step));
      expect(ids.at(-1) + step).toBeGreaterThan(300n);
    }));

  test("of an ordered sequence is refused, and spends nothing", () =>
    drivers.each(async (driver) => {
      const sequence = await ownSequence(driver, "ordered", { ordered: {} });
      expect(await reasonOf(driver.prefetch(sequence))).toBe("WRONG_STRATEGY");
      expect(await reasonOf(driver.prefetch(sequence))).toBe("WRONG_STRATEGY");
      expect(await driver.next(sequence)).toEqual([1n]);
    }));
});

test("TLS checks both sides, and a token is needed, and never shown", async () => {
  const [own, caller] = await Promise.all([
    selfSigned("server", "DNS:ids.test"),
    selfSigned("caller"),
  ]);
  const server = await fleet.addServer([
    ...["--tls-cert", own.certFile, "--tls-key", own.keyFile, "--tls-client-ca", caller.certFile],
    ...["--token-file", fileWith("the-right-token-0123456789")],
  ]);
  fleet.servers.pop();
  const [ca, cert, key] = [own.cert, caller.cert, caller.key].map(String);
  const good = {
    tls: { ca, cert, key, servername: "ids.test" },
    token: "the-right-token-0123456789",
  };
  await drivers.each(async (driver) => {
    const nextWith = async (options) => {
      await driver.open(server, { ...PATIENT, ...good, ...options });
      return driver.next("orders");
    };
    expect(await nextWith({})).toHaveLength(1);
    expect(await reasonOf(nextWith({ token: undefined }))).toBe("TOKEN_MISSING");
    const wrong = await failureOf(nextWith({ token: "the-wrong-token" }));
    expect(wrong.reason).toBe("TOKEN_WRONG");
    expect(wrong.message + driver.stderr).not.toMatch(/the-(right|wrong)-token/);
    const changes = [{ ca: cert }, { servername: undefined }, { cert: undefined, key: undefined }];
    for (const tls of [undefined, ...changes.map((change) => ({ ...good.tls, ...change }))]) {
      expect(await reasonOf(nextWith({ tls })), JSON.stringify(tls)).toBe("NO_SERVER");
    }
  });
});

describe("a quota", () => {
  const QUOTA = 200;
  const tokenOf = ({ slug }) => `a-token-for-the-client-in-${slug}`;
  let servers;
  beforeAll(async () => {
    const callers = drivers.all.map((driver) => [
      driver.slug,
      { tokens: [tokenOf(driver)], sequences: ["*"], idsPerSecond: QUOTA },
    ]);
    const file = fileWith(JSON.stringify(Object.fromEntries(callers)));
    await times(2, () => fleet.addServer(["--callers-file", file]));
    servers = fleet.servers.splice(-2);
  });

  test("that refuses a call is not failed over", () =>
    drivers.each(async (driver) => {
      // Its calls all go to one server, so the other's quota is whole.
      const sequence = await ownSequence(driver, "quota", { ordered: {} });
      const proxies = await Promise.all(servers.map(Proxy.before));
      await driver.open(proxies, { ...PATIENT, hedgeAfterMs: 10_000, token: tokenOf(driver) });
      await driver.next(sequence);
      const [, other] = rendezvousOrder(sequence, proxies);
      const bytesBefore = other.bytes.requests;
      const useItUp = async () => {
        for (let calls = 0; calls < 20; calls++) await driver.nextBatch(sequence, QUOTA);
      };
      const { reason, retryAfterMs } = await failureOf(useItUp());
      expect([reason, retryAfterMs > 0]).toEqual(["QUOTA_EXCEEDED", true]);
      // An acknowledgement may yet come, but a request is longer than this.
      expect(other.bytes.requests - bytesBefore).toBeLessThan(80);
    }));

  test("lets a batch of more than a second's worth end", () =>
    drivers.each(async (driver) => {
      await driver.open(servers[0], { ...PATIENT, token: tokenOf(driver) });
      expect(new Set(await driver.nextBatch("orders", QUOTA + 100)).size).toBe(QUOTA + 100);
    }));

  test("slows a prefetch down, and fails none of its calls", () =>
    drivers.each(async (driver) => {
      await driver.open(servers[0], { token: tokenOf(driver) });
      const startedMs = performance.now();
      expect(repeatsAmong(await times(4, () => driver.prefetch("orders", QUOTA)))).toBe(0);
      // The first second's worth may be there at once.
      expect(performance.now() - startedMs).toBeGreaterThan(2900);
    }));
});

function fileWith(text) {
  const file = join(tempDirectory(), "file");
  writeFileSync(file, text);
  return file;
}
