import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { Timers } from "../../client/timers.js";

afterEach(() => vi.useRealTimers());

const anyStep = fc.record({
  delayMs: fc.integer({ min: 1, max: 50 }),
  /** Which timer is cancelled now, and which when this one fires. */
  cancels: fc.option(fc.nat(9)),
  cancelsLater: fc.option(fc.nat(9)),
  waitMs: fc.nat(20),
});

/** When each timer fired. Every time has a millisecond of its own, so the order is never in doubt. */
function firings(after, steps) {
  const [fired, timers, startedMs] = [[], [], performance.now()];
  for (const [at, { delayMs, cancels, cancelsLater, waitMs }] of steps.entries()) {
    timers.push(
      after(100 * delayMs + at, () => {
        fired.push([at, performance.now() - startedMs]);
        timers[cancelsLater]?.cancel();
      }),
    );
    timers[cancels]?.cancel();
    vi.advanceTimersByTime(100 * waitMs);
  }
  vi.runAllTimers();
  return fired;
}

test("the client's timers fire when Node's would", () => {
  vi.useFakeTimers();
  const nodes = (delayMs, action) => {
    const timeout = setTimeout(action, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  };
  fc.assert(
    fc.property(fc.array(anyStep), (steps) => {
      const timers = new Timers();
      expect(firings((...args) => timers.after(...args), steps)).toEqual(firings(nodes, steps));
    }),
  );
});

test("an action that throws does not lose the other timers", () => {
  vi.useFakeTimers();
  const [timers, other] = [new Timers(), vi.fn()];
  timers.after(5, () => expect.unreachable("thrown"));
  timers.after(5, other);
  expect(() => vi.runAllTimers()).toThrow("thrown");
  vi.runAllTimers();
  expect(other).toHaveBeenCalledOnce();
});

test("they keep the process alive only while one is pending", () => {
  const alive = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  const [timers, before] = [new Timers(), alive()];
  for (let again = 0; again < 2; again++) {
    const pending = [60_000, 30_000].map((delayMs) => timers.after(delayMs, () => {}));
    for (const timer of pending) {
      expect(alive()).toBe(before + 1);
      timer.cancel();
    }
    expect(alive()).toBe(before);
  }
});
