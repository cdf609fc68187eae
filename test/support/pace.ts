import { setTimeout as sleep } from "node:timers/promises";
import { defer } from "./resources.js";

/** Calls `act` at a steady rate, off a timer. Returns a function that stops it. */
export function steadily(perSecond, act) {
  const startedMs = performance.now();
  const pending = new Set();
  let over = false;
  const running = (async () => {
    for (let done = 0; !over; await sleep(1)) {
      for (; done < ((performance.now() - startedMs) * perSecond) / 1000; done++) {
        const call = Promise.resolve(act()).then(() => pending.delete(call));
        pending.add(call);
      }
    }
    await Promise.all(pending);
  })();
  defer(() => (over = true));
  return () => {
    over = true;
    return running;
  };
}
