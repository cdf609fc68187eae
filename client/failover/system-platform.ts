import dns from "node:dns/promises";
import {
  clearInterval,
  clearTimeout,
  performance,
  setInterval,
  setTimeout,
  wallMs,
} from "../common/real-time.js";
import type { Platform } from "./platform.js";

export const systemPlatform: Platform = {
  nowMs: () => performance.now(),
  after(delayMs, action) {
    const timeout = setTimeout(action, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
  every(intervalMs, action) {
    const interval = setInterval(action, intervalMs).unref();
    return { cancel: () => clearInterval(interval) };
  },
  wallMs,
  random: Math.random,
  lookUp: async (host) => (await dns.lookup(host, { all: true })).map(({ address }) => address),
};
