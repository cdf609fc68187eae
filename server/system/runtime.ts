import { randomUUID } from "node:crypto";
import { runInNewContext } from "node:vm";
import { clearTimeout, performance, setTimeout } from "../../client/common/real-time.js";
import type { Runtime } from "../core/runtime.js";

/** A test may have faked the global `Date`, even before this was loaded. */
const realDate = runInNewContext("Date") as DateConstructor;

export const systemRuntime: Runtime = {
  wallMs: () => realDate.now(),
  monotonicMs: () => performance.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
  random: Math.random,
  uuid: randomUUID,
};
