import { configureGlobal } from "fast-check";
import { afterAll, beforeEach } from "vitest";
import { cleanUp, deferredCount } from "./resources.js";

// What a test starts ends with the test, and what `beforeAll` starts ends with the file.
beforeEach(() => {
  const kept = deferredCount();
  return () => cleanUp(kept);
});
afterAll(() => cleanUp());

configureGlobal({ seed: 20260101 });
