import { afterEach, expect, test, vi } from "vitest";
import { decodeSnowflake } from "../../client/codec/index.js";
import { connect } from "../support/fleet.js";
import { serve } from "../support/in-process.js";

afterEach(() => vi.useRealTimers());

test("the embedded node keeps real time, wherever a test sets the clock", async () => {
  const startedMs = Date.now();
  vi.useFakeTimers({ now: new Date("2001-01-01") });
  const client = connect(await serve({ inMemory: true }));
  const ids = [await client.next()];
  vi.setSystemTime(new Date("2090-01-01"));
  await client.admin.createSequence({ name: "later", snowflake: {} });
  ids.push(await client.next("later"));
  vi.useRealTimers();
  await client.admin.createSequence({ name: "after", snowflake: {} });
  ids.push(await client.next("after"));
  for (const id of ids) {
    expect(decodeSnowflake(id).time.getTime()).toBeGreaterThan(startedMs);
    expect(decodeSnowflake(id).time.getTime()).toBeLessThan(Date.now() + 2000);
  }
});
