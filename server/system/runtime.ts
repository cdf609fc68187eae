import { randomUUID } from "node:crypto";
import type { Runtime } from "../core/runtime.js";

export const systemRuntime: Runtime = {
  wallMs: () => Date.now(),
  monotonicMs: () => performance.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
  random: Math.random,
  uuid: randomUUID,
};
