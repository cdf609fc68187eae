import dns from "node:dns/promises";
import type { Runtime } from "./failover/runtime.js";
import { Timers } from "./timers.js";

/** Each client has its own, so that one made under a test's fake timers leaves no mark on the next. */
export function systemRuntime(): Runtime {
  const timers = new Timers();
  return {
    nowMs: () => performance.now(),
    after: (delayMs, action) => timers.after(delayMs, action),
    random: Math.random,
    lookUp: async (host) => (await dns.lookup(host, { all: true })).map(({ address }) => address),
  };
}
