import { hash, randomBytes } from "node:crypto";
import { hrtime } from "node:process";
import { runInNewContext } from "node:vm";
import { v4 } from "uuid";
import { clearTimeout, performance, setTimeout } from "../../client/common/real-time.js";
import type { Runtime } from "../core/runtime.js";

/** A test may have faked the global `Date`, even before this was loaded. */
const realDate = runInNewContext("Date") as DateConstructor;

/** An image of the process has the same generators, but wakes at another nanosecond. */
let salt = { bytes: Buffer.alloc(0), share: 0 };

export const systemRuntime: Runtime = {
  wallMs: () => realDate.now(),
  monotonicMs: () => performance.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
  random: () => (Math.random() + salt.share) % 1,
  uuid: () =>
    v4({ random: hash("sha256", Buffer.concat([randomBytes(16), salt.bytes]), "buffer") }),
  randomBytes,
  renewRandomness() {
    const bytes = hash("sha256", `${hrtime.bigint()} ${realDate.now()}`, "buffer");
    salt = { bytes, share: bytes.readUInt32BE() / 2 ** 32 };
  },
};
