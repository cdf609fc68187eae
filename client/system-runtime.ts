import dns from "node:dns/promises";
import type { Runtime } from "./failover/runtime.js";

export const systemRuntime: Runtime = {
  nowMs: () => performance.now(),
  after(delayMs, action) {
    const timeout = setTimeout(action, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
  random: Math.random,
  lookUp: async (host) => (await dns.lookup(host, { all: true })).map(({ address }) => address),
};
