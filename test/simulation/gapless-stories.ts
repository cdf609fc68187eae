// What the tests of gapless histories share.
import { vi } from "vitest";
import { defer } from "../support/resources.js";
import { withNumbers } from "./gapless-histories.js";
import { scenario } from "./scenario.js";

/** Three nodes with the sequence, and no server. Resolves to what the story does. */
export const told = (story) => scenario(withNumbers(story), 3)();

export function replace({ prototype }, method, replacement) {
  const real = prototype[method];
  const spy = vi.spyOn(prototype, method).mockImplementation(function (...args) {
    return replacement(real.apply(this, args));
  });
  defer(() => spy.mockRestore());
}
