// The calls of a billing job, on servers and on each library's fake.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { rendezvousOrder } from "../../client/failover/rendezvous.js";
import { Fleet, PATIENT } from "../support/fleet.js";
import { Proxy } from "../support/proxy.js";
import { tempDirectory } from "../support/resources.js";
import { ServerProcess } from "../support/ticketd.js";
import { optionsOf, VECTORS } from "../vectors/texts.js";
import { Drivers, reasonOf } from "./driver.js";

const YEARLY = { strategy: "gapless", dated: "year", yearStarts: "04-01" };
const SEQUENCES = [
  { name: "orders", strategy: "auto-increment", template: "O-{n:4}" },
  { name: "invoices", ...YEARLY, template: "{yyyy}-{yy_end}/{n:4}" },
  { name: "receipts", ...YEARLY, template: "R{doc_yy}{doc_mm}-{n}{luhn}", start: "8", max: "9" },
];
const [sequence, date, period] = ["invoices", "2027-03-31", "2026-04-01"];

let fleet, drivers;
beforeAll(async () => {
  drivers = new Drivers();
  const sequences = SEQUENCES.map(({ name, ...options }) => optionsOf(name, options));
  fleet = await Fleet.start({ nodes: 1, servers: 1, sequences });
});

const documentsOf = (count, scope, width = 1) =>
  Array.from({ length: count }, (_, at) => ({ key: `${at}`.padStart(width, "k"), scope, date }));
const outcomesOf = (results) => results.map(({ number, error }) => error?.reason ?? Number(number));
const oneTo = (count) => Array.from({ length: count }, (_, at) => at + 1);

async function fake(driver, sequences) {
  await driver.call("close");
  await driver.call("fake", { sequences });
}

describe.for([
  ["a server", (driver) => driver.open(fleet.servers, PATIENT)],
  ["the fake", (driver) => fake(driver, SEQUENCES)],
])("on %s", ([, open]) => {
  beforeEach(() => drivers.each(open));

  test("assign numbers each scope and period from 1, and a key keeps its entry", () =>
    drivers.each(async (driver) => {
      const [scope, key] = [`é 😀 ${driver.name}`, "ключ'; --"];
      const numberOf = async (key, date) =>
        (await driver.assign(sequence, key, { scope, date })).number;
      const first = await driver.assign(sequence, key, { scope, date });
      const [id, text] = ["1", "2026-27/0001"];
      expect(first).toMatchObject({ number: id, firstNumber: id, text, key, scope, period, date });
      expect(first).toMatchObject({ kind: "assigned", imported: false });
      expect(Math.abs(first.assignedAtMs - Date.now())).toBeLessThan(60_000);
      expect([await numberOf("b", period), await numberOf("c", "2027-04-01")]).toEqual(["2", "1"]);
      expect(await driver.assign(sequence, key, { scope })).toEqual(first);
      expect(await driver.assign(sequence, key, { scope, date: period })).toEqual(first);
      expect(await reasonOf(numberOf(key, "2027-04-01"))).toBe("KEY_REUSED");
      expect(await driver.call("toText", { sequence, id, scope, period })).toBe(text);
      const parsed = await driver.call("parseText", { sequence, text, scope });
      expect(parsed).toEqual({ id, scope, period });
    }));

  test("a batch above a request's items and bytes is numbered in order, once, and listed", () =>
    drivers.each(async (driver) => {
      const scope = `large ${driver.name}`;
      // The long keys are too many bytes for a request, and the short ones too many items.
      const documents = [...documentsOf(1000, scope, 255), ...documentsOf(1300, scope)];
      const entries = await driver.assignBatch(sequence, documents);
      expect(outcomesOf(entries)).toEqual(oneTo(2300));
      expect(entries.map(({ key }) => key)).toEqual(documents.map(({ key }) => key));
      expect(await driver.assignBatch(sequence, documents.slice(-9))).toEqual(entries.slice(-9));
      expect(await driver.call("listNumbers", { sequence, scope })).toEqual(entries);
    }));

  test("each document of a batch has a result of its own", () =>
    drivers.each(async (driver) => {
      const scope = `mixed ${driver.name}`;
      const cases = [
        [{ key: "a" }, 8],
        [{ key: "" }, "INVALID_ARGUMENT"],
        [{ key: "k".repeat(300_000) }, "INVALID_ARGUMENT"],
        [{ key: "two\nlines" }, "INVALID_ARGUMENT"],
        [{ key: "old", date: "1999-12-31" }, "INVALID_ARGUMENT"],
        [{ key: "a" }, 8],
        [{ key: "a", date: "2027-04-01" }, "KEY_REUSED"],
        [{ key: "a", scope: `other ${driver.name}` }, 8],
        [{ key: "b", date: "2026-05-09" }, 9],
        [{ key: "c" }, "SEQUENCE_EXHAUSTED"],
      ];
      const documents = cases.map(([document]) => ({ scope, date, ...document }));
      const results = await driver.assignBatch("receipts", documents);
      expect(outcomesOf(results)).toEqual(cases.map(([, outcome]) => outcome));
      expect([results[0].text, results[8].text]).toEqual(["R2703-89", "R2605-96"]);

      const outcomes = async (name) => outcomesOf(await driver.assignBatch(name, [documents[0]]));
      expect(await outcomes("nope")).toEqual(["UNKNOWN_SEQUENCE"]);
      expect(await outcomes("orders")).toEqual(["WRONG_STRATEGY"]);
      expect(await reasonOf(outcomes("Invoices"))).toBe("INVALID_NAME");
      expect(await driver.assignBatch(sequence, [])).toEqual([]);
    }));

  test("the last number, find and list keep to their scope and period, and assign nothing", () =>
    drivers.each(async (driver) => {
      const scope = `read ${driver.name}`;
      const [a, b, later, other] = await driver.assignBatch(sequence, [
        { key: "a", scope, date: "2020-04-01" },
        { key: "b", scope, date: "2021-03-31" },
        { key: "c", scope, date: "2021-04-01" },
        { key: "a", scope: `${scope} too`, date: "2020-04-01" },
      ]);
      const read = (call, fields) => driver.call(call, { sequence, scope, ...fields });
      const day = { date: "2020-12-31" };
      expect(await read("lastNumber", day)).toEqual(b);
      expect(await read("findNumber", { key: "c" })).toEqual(later);
      expect(await read("findNumber", { number: "1", ...day })).toEqual(a);
      for (const [call, fields] of [
        ["lastNumber", {}],
        ["lastNumber", { scope: undefined, ...day }],
        ["findNumber", { key: "d" }],
        ["findNumber", { number: "3", ...day }],
      ]) {
        expect(await reasonOf(read(call, fields)), call).toBe("UNKNOWN_NUMBER");
      }
      expect(await read("listNumbers")).toEqual([a, b, later]);
      expect(await read("listNumbers", day)).toEqual([a, b]);
      expect(await read("listNumbers", { scope: "", ...day })).toEqual([]);
      const ofAll = await read("listNumbers", { scope: undefined, ...day });
      expect(ofAll.filter((one) => one.scope.startsWith(scope))).toEqual([a, b, other]);
      expect(await reasonOf(read("listNumbers", { sequence: "orders" }))).toBe("WRONG_STRATEGY");
    }));
});

describe("on a server", () => {
  test("an entry says that it is imported, or that it is a run", async () => {
    const scope = "moved in";
    const entries = [{ scope, key: "old", number: 41n, date }];
    await fleet.client.admin.importNumbers(sequence, entries);
    await drivers.open(fleet.servers, PATIENT);
    await drivers.each(async (driver) =>
      expect(await driver.call("listNumbers", { sequence, scope })).toMatchObject([
        { kind: "advanced", firstNumber: "1", number: "40", key: "", date: "", imported: false },
        { kind: "assigned", firstNumber: "41", number: "41", key: "old", date, imported: true },
      ]),
    );
  });

  test("a batch waits for its quota, for longer than its timeout, and keeps its order", async () => {
    const tokenOf = ({ slug }) => `a-token-for-the-client-in-${slug}`;
    const callers = drivers.all.map((driver) => [
      driver.slug,
      { tokens: [tokenOf(driver)], sequences: ["*"], idsPerSecond: 50 },
    ]);
    const file = join(tempDirectory(), "callers");
    writeFileSync(file, JSON.stringify(Object.fromEntries(callers)));
    await fleet.addServer(["--callers-file", file]);
    const server = fleet.servers.pop();
    await drivers.each(async (driver) => {
      await driver.open(server, { token: tokenOf(driver), timeoutMs: 4000 });
      const startedMs = performance.now();
      const entries = await driver.assignBatch(sequence, documentsOf(260, `quota ${driver.name}`));
      expect(outcomesOf(entries)).toEqual(oneTo(260));
      expect(entries[0].caller).toBe(driver.slug);
      expect(performance.now() - startedMs).toBeGreaterThan(4000);
    });
  });

  test("a batch goes on to another server, or rides out a short loss of the node", async () => {
    const url = new URL(fleet.urls[0]);
    const link = await Proxy.start(Number(url.port));
    url.port = link.port;
    const cutOff = await ServerProcess.start(["serve", "--db", url.href]);
    // Whichever of these the sequence is routed to leads to that server.
    const proxies = await Promise.all([cutOff, cutOff].map(Proxy.before));
    const [first, second] = rendezvousOrder(sequence, proxies);
    second.redirect(Number(fleet.servers[0].address.split(":")[1]));
    await drivers.open(proxies, PATIENT);
    await drivers.each((driver) => driver.assign(sequence, "0", { scope: driver.name, date }));
    link.drop("requests", "responses");
    const bytesBefore = first.bytes.requests;
    await drivers.each(async (driver) => {
      const results = await driver.assignBatch(sequence, documentsOf(50, driver.name));
      expect(outcomesOf(results)).toEqual(oneTo(50));
    });
    expect(first.bytes.requests - bytesBefore).toBeGreaterThan(1000 * drivers.all.length);

    await drivers.open(cutOff, PATIENT);
    const batches = drivers.each(async (driver) => {
      const results = await driver.assignBatch(sequence, documentsOf(60, driver.name));
      expect(outcomesOf(results)).toEqual(oneTo(60));
    });
    // Long enough for a single call to have been refused.
    await Promise.race([batches, sleep(3000)]);
    link.heal();
    link.cut();
    await batches;
  });

  test("with no server, a batch ends after one request's failure, and one call has its own timeout", async () => {
    const silent = await Proxy.before(fleet.servers[0]);
    silent.drop("requests", "responses");
    await drivers.each(async (driver) => {
      await driver.open(silent, { timeoutMs: 1000 });
      const startedMs = performance.now();
      const results = await driver.assignBatch(sequence, documentsOf(20_000, "silent"));
      expect(outcomesOf(results)).toEqual(Array(20_000).fill("TIMEOUT"));
      // Twenty requests would have waited for a second each.
      expect(performance.now() - startedMs).toBeLessThan(20_000);
      await driver.open(silent, { timeoutMs: 600_000 });
      expect(await reasonOf(driver.assign(sequence, "k", { timeoutMs: 100 }))).toBe("TIMEOUT");
    });
  });
});

describe("the fake", () => {
  test("counts, writes and refuses as servers do", () =>
    drivers.each(async (driver) => {
      await fake(driver, [...SEQUENCES, { name: "tickets", strategy: "ordered" }]);
      const orders = (call, fields) => driver.call(call, { sequence: "orders", ...fields });
      expect(await driver.next("orders", 2)).toEqual([1n, 2n]);
      expect(await driver.nextBatch("orders", 2)).toEqual([3n, 4n]);
      expect(await orders("nextText")).toEqual({ id: "5", text: "O-0005" });
      const cached = await driver.prefetch("orders", 500);
      expect(new Set(cached.filter((id) => id > 5n)).size).toBe(500);
      expect(await orders("toText", { id: "12345" })).toBe("O-12345");
      expect((await orders("parseText", { text: " o-0O42 " })).id).toBe("42");
      for (const text of ["P-0042", "O-00042", "O-0000"]) {
        expect(await reasonOf(orders("parseText", { text })), text).toBe("INVALID_ID");
      }
      const typo = driver.call("parseText", { sequence: "receipts", text: "R2704-89" });
      expect(await reasonOf(typo)).toBe("INVALID_ID");

      expect(await reasonOf(driver.next("nope"))).toBe("UNKNOWN_SEQUENCE");
      expect(await reasonOf(driver.next("invoices"))).toBe("WRONG_STRATEGY");
      expect(await reasonOf(driver.prefetch("tickets"))).toBe("WRONG_STRATEGY");
      expect(await reasonOf(driver.assign("orders", "a"))).toBe("WRONG_STRATEGY");
      expect(await reasonOf(driver.assign("invoices", ""))).toBe("INVALID_ARGUMENT");
      await driver.call("close");
      expect(await reasonOf(driver.next("orders"))).toBe("CLOSED");
    }));

  test("fails its calls in an outage, and takes no number", () =>
    drivers.each(async (driver) => {
      await fake(driver, SEQUENCES);
      await driver.call("outage", { on: true });
      expect(await reasonOf(driver.next("orders"))).toBe("NO_SERVER");
      for (const [call, key] of [
        ["assign", "a"],
        ["findNumber", "a"],
        ["lastNumber"],
        ["listNumbers"],
      ]) {
        expect(await reasonOf(driver.call(call, { sequence, key })), call).toBe("NO_SERVER");
      }
      const batch = async (count) =>
        outcomesOf(await driver.assignBatch(sequence, documentsOf(count, "", count)));
      expect(await batch(2)).toEqual(["NO_SERVER", "NO_SERVER"]);
      await driver.call("outage", { on: false });
      expect(await driver.next("orders")).toEqual([1n]);
      expect(await batch(3)).toEqual([1, 2, 3]);
    }));

  // Each library's own tests have the vectors that need a clock. Some cannot even say "30 February".
  const isDay = (text) => new Date(Date.parse(text) || 0).toISOString().slice(0, 10) === text;
  const canRun = ({ call }) => !call?.now && (!call?.date || isDay(call.date));
  const onVectors = (vectors, check) =>
    drivers.each(async (driver) => {
      for (const vector of vectors.filter(canRun)) {
        const create = () => fake(driver, [{ name: "s", ...vector.sequence }]);
        await check(driver, vector, create).catch((cause) => {
          throw new Error(`${vector.sequence.template}: ${cause.message}`, { cause });
        });
      }
    });

  test("writes and reads the server's texts", () =>
    onVectors(VECTORS.texts, async (driver, vector, create) => {
      const { call, number: id, text, date = "", period = "" } = vector;
      const ask = (name, fields) => driver.call(name, { sequence: "s", ...fields });
      await create();
      if (vector.sequence.strategy === "gapless") {
        expect(await driver.assign("s", "k", call)).toMatchObject({
          number: id,
          text,
          date,
          period,
        });
      } else {
        expect(await ask("nextText")).toEqual({ id, text });
      }
      expect(await ask("toText", { id, ...call })).toBe(text);
      const { scope } = call;
      expect(await ask("parseText", { text, scope })).toEqual({ id, scope: scope ?? "", period });
    }));

  test("refuses the calls and the templates that the server refuses", () =>
    onVectors(
      [...VECTORS.refusedCalls, ...VECTORS.refusedTemplates],
      async (driver, vector, create) => {
        const attempt = vector.call
          ? create().then(() => driver.assign("s", "k", vector.call))
          : create();
        expect(await reasonOf(attempt)).toBe(vector.reason);
      },
    ));
});
