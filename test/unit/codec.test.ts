import fc from "fast-check";
import * as uuid from "uuid";
import { describe, expect, test } from "vitest";
import {
  createObfuscator,
  decodeSnowflake,
  fromBase62,
  inspectUuid,
  PRESETS,
  snowflakeRange,
  toBase62,
} from "../../client/codec/index.js";
import { layoutOf } from "../../client/codec/layout.js";
import { toUnixMs } from "../../client/codec/time.js";
import { MAX_ID } from "../../client/common/limits.js";

const anyId = fc.bigInt(0n, MAX_ID);

describe("base62", () => {
  // From System Design Interview, chapter 8.
  test.each([
    [11157n, "2TX"],
    [2009215674938n, "zn9edcu"],
    [0n, "0"],
  ])("%d is %s", (id, code) => {
    expect(toBase62(id)).toBe(code);
    expect(fromBase62(` ${code}\r\n`)).toBe(id);
  });

  test("round-trips every 63-bit value", () => {
    fc.assert(fc.property(anyId, (id) => fromBase62(toBase62(id)) === id));
  });

  test("the sortable alphabet gives codes that sort as their IDs do", () => {
    const sortable = { alphabet: "sortable" };
    expect([fromBase62("fzbz", sortable), toBase62(10008287n, sortable)]).toEqual([
      10008287n,
      "fzbz",
    ]);
    const code = (id) => toBase62(id, sortable).padStart(11, "0");
    fc.assert(fc.property(anyId, anyId, (a, b) => a < b === code(a) < code(b)));
    expect(() => toBase62(1n, { alphabet: "sorted" })).toThrow(/"default" or "sortable"/);
  });

  test("can be handed to map", () => {
    expect([10n, 36n].map(toBase62)).toEqual(["a", "A"]);
    expect(["a", "A"].map(fromBase62)).toEqual([10n, 36n]);
  });

  test("names the cause of a refusal", () => {
    expect(() => fromBase62("ZZZZZZZZZZZ")).toThrow(/overflows/);
    expect(() => fromBase62("ab-c")).toThrow(/character "-"/);
    expect(() => fromBase62("")).toThrow(/1 to 64 characters/);
    expect(() => toBase62(-1n)).toThrow(/from 0 to/);
    expect(() => toBase62(11157)).toThrow(/must be a bigint/);
  });
});

describe("Snowflake", () => {
  test.each([
    // From Wikipedia's "Snowflake ID" and Discord's API reference.
    ["twitter", 1541815603606036480n, "2022-06-28T16:07:40.105Z", 11, 26, 0],
    ["discord", 175928847299117063n, "2016-04-30T11:18:25.796Z", 1, 0, 7],
    // Computed from each layout. Sonyflake's tick is 24869724975.
    ["sonyflake", 417244747766169858n, "2022-07-19T10:34:09.750Z", 0, 258, 0],
    [
      "instagram",
      (1387263000n << 23n) | (1341n << 10n) | 905n,
      "2011-09-09T22:28:04.721Z",
      0,
      1341,
      905,
    ],
    ["mastodon", (1700000000000n << 16n) | 5n, "2023-11-14T22:13:20.000Z", 0, 0, 5],
  ])("decodes a known %s ID", (preset, id, time, datacenter, worker, counter) => {
    expect(decodeSnowflake(id, preset)).toEqual({
      time: new Date(time),
      datacenter,
      worker,
      counter,
    });
  });

  test("with the counter first, the datacenter and worker are lowest", () => {
    const layout = { bits: "41/2/3/4", counterFirst: true };
    expect(decodeSnowflake(0b1001_10_011n, layout)).toMatchObject({
      counter: 9,
      datacenter: 2,
      worker: 3,
    });
  });

  test("a range is widened to whole ticks", () => {
    const epochMs = PRESETS.sonyflake.epochMs;
    const range = (from, to) => snowflakeRange(epochMs + from, epochMs + to, "sonyflake");
    expect(range(19, 20)).toEqual({ min: 1n << 24n, max: (3n << 24n) - 1n });
    expect(() => range(19, 18)).toThrow(/runs backwards/);
  });

  test("a layout has one spelling, and its tick may come as the API has it", () => {
    const plain = layoutOf({ preset: "sonyflake", tickMs: 1, counterFirst: false });
    expect(Object.keys(plain)).toEqual(["epochMs", "bits"]);
    expect(layoutOf({ tick: { seconds: 0n, nanos: 10_000_000 } }).tickMs).toBe(10);
    expect(layoutOf({ tickMs: 1000 }).tickMs).toBe(1000);
    for (const tickMs of [0, 1.5, 101, NaN]) {
      expect(() => layoutOf({ tickMs }, 63)).toThrow(/from 1ms to 100ms/);
    }
  });

  test("what is given wins over the preset", () => {
    const fields = decodeSnowflake(2n ** 12n, { preset: "js-safe", epoch: "2020-01-01" });
    expect(fields.time.toISOString()).toBe("2020-01-01T00:00:00.001Z");
  });

  test("the fields of every 63-bit value make it up again, and its time's range holds it", () => {
    fc.assert(
      fc.property(anyId, (id) => {
        const { time, datacenter, worker, counter } = decodeSnowflake(id);
        const { min, max } = snowflakeRange(time, time);
        expect(min + BigInt(datacenter * 2 ** 17 + worker * 2 ** 12 + counter)).toBe(id);
        expect(max - min).toBe(2n ** 22n - 1n);
      }),
    );
  });

  test("a range is cut to the layout's lifetime, and an empty one is refused", () => {
    expect(snowflakeRange("1999-01-01", "2999-01-01T00:00Z")).toEqual({ min: 0n, max: MAX_ID });
    expect(() => snowflakeRange("2027-01-01", "2026-06-01T00:00Z")).toThrow(/runs backwards/);
    expect(() => snowflakeRange("2026-03-01", " 2026-03-31")).toThrow(
      /2026-03-31T23:59:59.999Z to include that day in UTC, or 2026-03-31T00:00:00Z/,
    );
  });

  test("refuses an ID that is wider than the layout", () => {
    expect(() => decodeSnowflake(2n ** 53n, "js-safe")).toThrow(/from 0 to 9007199254740991/);
    expect(() => decodeSnowflake(1n, { bits: "43/5/5/12" })).toThrow(/limit is 64/);
  });
});

describe("times", () => {
  test.each(["2026-03-01", " 2026-03-01t00:00:00z ", "2026-03-01 02:00+02:00", "1772323200000"])(
    "reads %j",
    (text) => expect(toUnixMs(text, "epoch")).toBe(Date.UTC(2026, 2, 1)),
  );

  test.each(["2026-03-01T00:00:00", "2026-02-30", "March", "", "1e3"])("refuses %j", (text) => {
    expect(() => toUnixMs(text, "epoch")).toThrow(/epoch must be a date/);
  });
});

describe("UUIDs", () => {
  const time = new Date("2022-02-22T19:22:22Z");
  // From RFC 9562, and version 2 from the manual of ramsey/uuid.
  test.each([
    ["C232AB00-9414-11EC-B3C8-9F6BDECED846", { version: 1, time, node: "9f:6b:de:ce:d8:46" }],
    ["{1EC9414C-232A-6B00-B3C8-9F6BDECED846}", { version: 6, time, clockSequence: 0x33c8 }],
    ["urn:uuid:017F22E2-79B0-7CC3-98C4-DC0C0C07398F", { version: 7, time, variant: "rfc9562" }],
    ["000001f5-5e9a-21ea-9e00-0242ac130003", { version: 2, domain: "person", localId: 501 }],
    [
      "5df418813aed351588a72f4a814cf09e",
      { version: 3, uuid: "5df41881-3aed-3515-88a7-2f4a814cf09e" },
    ],
    [uuid.NIL, { version: 0, variant: "nil" }],
    [uuid.MAX, { version: 15, variant: "max" }],
    ["00000000-0000-0000-c000-000000000046", { variant: "microsoft" }],
  ])("reads %s", (text, fields) => expect(inspectUuid(text)).toMatchObject(fields));

  test("gives back the time that the uuid package put in", () => {
    const version = fc.constantFrom("v1", "v6", "v7");
    fc.assert(
      fc.property(version, fc.integer({ min: 0, max: 2 ** 42 }), (name, msecs) => {
        expect(inspectUuid(uuid[name]({ msecs })).time).toEqual(new Date(msecs));
      }),
    );
  });

  test("refuses what is not one", () => {
    expect(() => inspectUuid("017F22E2-79B0-7CC3-98C4-DC0C0C07398G")).toThrow(/not a UUID/);
  });
});

describe("the obfuscator", () => {
  const key = Buffer.from("2B7E151628AED2A6ABF7158809CF4F3C", "hex");

  test("gives the codes that are in users' URLs", () => {
    const { encode, decode } = createObfuscator({ key, length: 7 });
    expect([encode(1n), encode(11157n), decode("t7Z1jYa")]).toEqual(["te7RFxP", "t7Z1jYa", 11157n]);
  });

  test("round-trips every 63-bit value in eleven characters", () => {
    const { encode, decode } = createObfuscator({ key, length: 11 });
    fc.assert(fc.property(anyId, (id) => encode(id).length === 11 && decode(encode(id)) === id));
  });

  test("a mistyped code never gives a value that is no ID", () => {
    const { encode, decode } = createObfuscator({ key, length: 11 });
    const outcomes = [..."0123456789abcdefghij"].map((typo) => {
      try {
        return decode(typo + encode(42n).slice(1)) <= MAX_ID;
      } catch (error) {
        return error.reason;
      }
    });
    expect(new Set(outcomes)).toEqual(new Set([true, "INVALID_ID"]));
    expect(() => encode(MAX_ID + 1n)).toThrow(`from 0 to ${MAX_ID}`);
  });

  test("is one to one", () => {
    const { encode } = createObfuscator({ key, length: 2 });
    expect(new Set(Array.from({ length: 62 ** 2 }, (_, id) => encode(BigInt(id)))).size).toBe(
      62 ** 2,
    );
  });

  test("refuses what does not fit", () => {
    const { encode, decode } = createObfuscator({ key, length: 7 });
    expect(() => encode(62n ** 7n)).toThrow(/from 0 to 3521614606207/);
    expect(() => decode("abc")).toThrow(/7 characters/);
    expect(() => createObfuscator({ key: "secret", length: 7 })).toThrow(/16, 24 or 32 bytes/);
  });
});
