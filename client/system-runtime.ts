import dns from "node:dns/promises";
import type { Runtime } from "./failover/runtime.js";

export const systemRuntime: Runtime = {
  nowMs: () => performance.now(),
  after(delayMs, action) {
    const timeout = setTimeout(action, delayMs);
    // Node keeps its list of the timers of one length when the last is cleared unreferenced. Making
    // that list anew for each request would cost a lone caller a few percent.
    return { cancel: () => clearTimeout(timeout.unref()) };
  },
  random: Math.random,
  lookUp: async (host) => (await dns.lookup(host, { all: true })).map(({ address }) => address),
};
