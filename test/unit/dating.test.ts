import fc from "fast-check";
import { expect, test } from "vitest";
import { periodAt, periodOn } from "../../client/common/calendar.js";
import { MAX_ID } from "../../client/common/limits.js";
import { defineDating, rangeAt } from "../../server/core/strategies/ordered/dating.js";

const HOUR_MS = 3_600_000;
const calendar = (period, zone, digits) => defineDating({ period, zone, digits });

test.each([
  ["day", "UTC", "2026-12-26T23:59:59.999Z", 20261226, "2026-12-26T00:00Z", 24],
  ["day", "Asia/Seoul", "2026-12-26T15:00Z", 20261227, "2026-12-26T15:00Z", 24],
  ["day", "Asia/Kathmandu", "2026-12-26T18:14Z", 20261226, "2026-12-25T18:15Z", 24],
  ["day", "America/New_York", "2026-03-08T12:00Z", 20260308, "2026-03-08T05:00Z", 23],
  ["day", "America/New_York", "2026-11-01T12:00Z", 20261101, "2026-11-01T04:00Z", 25],
  ["day", "Australia/Lord_Howe", "2024-10-06T01:00Z", 20241006, "2024-10-05T13:30Z", 23.5],
  // A day with no midnight, and one whose last hour comes twice.
  ["day", "America/Sao_Paulo", "2018-11-04T12:00Z", 20181104, "2018-11-04T03:00Z", 23],
  ["day", "America/Sao_Paulo", "2018-02-18T02:30Z", 20180217, "2018-02-17T02:00Z", 25],
  // Samoa had no 30 December.
  ["day", "Pacific/Apia", "2011-12-30T10:00Z", 20111231, "2011-12-30T10:00Z", 24],
  ["month", "UTC", "2028-02-29T12:00Z", 202802, "2028-02-01T00:00Z", 29 * 24],
  ["month", "Europe/Berlin", "2024-10-15T00:00Z", 202410, "2024-09-30T22:00Z", 31 * 24 + 1],
  ["month", "UTC", "2026-12-31T23:00Z", 202612, "2026-12-01T00:00Z", 31 * 24],
  ["year", "Pacific/Kiritimati", "2027-12-31T10:00Z", 2028, "2027-12-31T10:00Z", 366 * 24],
])("the %s in %s at %s is %i", (period, zone, time, date, start, hours) => {
  expect(rangeAt(calendar(period, zone), Date.parse(time))).toMatchObject({
    date,
    floor: BigInt(`${date}000000`),
    limit: BigInt(`${date}999999`),
    startMs: Date.parse(start),
    endMs: Date.parse(start) + hours * HOUR_MS,
  });
});

test("in every zone, periods follow each other with no gap, and their IDs rise", () => {
  const times = fc.integer({ min: Date.UTC(2020, 0), max: Date.UTC(2060, 0) });
  const zones = fc.constantFrom(...Intl.supportedValuesOf("timeZone"));
  const periods = fc.constantFrom("day", "month", "year");
  fc.assert(
    fc.property(periods, zones, times, (period, zone, timeMs) => {
      const dates = calendar(period, zone, 11);
      const now = rangeAt(dates, timeMs);
      const next = rangeAt(dates, now.endMs);
      expect(now.startMs <= timeMs && timeMs < now.endMs).toBe(true);
      expect(next.startMs).toBe(now.endMs);
      expect(now.limit <= next.floor && next.limit <= MAX_ID).toBe(true);
      // A calendar that remembers nothing agrees.
      expect(rangeAt(calendar(period, zone, 11), now.endMs - 1)).toEqual(now);
    }),
  );
});

test("a zone is read as people type it, and defaults are filled in", () => {
  expect(defineDating({ period: "day" })).toEqual({ period: "day", zone: "UTC", digits: 6 });
  expect(defineDating({ period: "day", zone: " asia/seoul " }).zone).toBe("Asia/Seoul");
});

test.each([
  [{}, /needs a period/],
  [{ period: "day", zone: "Seoul" }, /IANA time zone.*"Seoul"/],
  [{ period: "day", digits: 0 }, /from 1 to 11/],
  [{ period: "day", digits: 12 }, /from 1 to 11/],
])("%o is refused", (dating, message) => {
  expect(() => defineDating(dating)).toThrow(message);
});

test.each([
  ["2027-03-31", 2026, "2026-04-01", "2027-03-31"],
  ["2027-04-01", 2027, "2027-04-01", "2028-03-31"],
])("%s is in the year %i that starts in April", (day, date, firstDay, lastDay) => {
  const years = { period: "year", zone: "Asia/Kolkata", yearStarts: "04-01" };
  expect(periodOn(years, day)).toMatchObject({ date, firstDay, lastDay });
  expect(periodAt({ ...years }, Date.parse(`${day}T00:00+05:30`)).date).toBe(date);
});

test.each([
  ["2026-12-27T03:59+01:00", 20261226, 24],
  ["2026-12-27T04:00+01:00", 20261227, 24],
  ["2026-03-29T03:30+02:00", 20260328, 23],
])("%s is in the day %i that starts at four", (time, date, hours) => {
  const days = { period: "day", zone: "Europe/Berlin", dayStarts: "04:00" };
  const period = periodAt(days, Date.parse(time));
  expect([period.date, (period.endMs - period.startMs) / HOUR_MS]).toEqual([date, hours]);
});

test.each(["2026-02-30", "20260331", "2026-03-31T10:00", ""])("%j is no date", (date) => {
  expect(() => periodOn({ period: "year", zone: "UTC" }, date)).toThrow(/such as 2026-03-31/);
});
