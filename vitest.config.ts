import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    // The tests of the package install it from the registry, so they have a command of their own.
    include: [mode === "package" ? "test/package/*.test.ts" : "test/!(package)/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    setupFiles: ["test/support/setup.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
  },
}));
