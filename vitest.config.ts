import { defineConfig } from "vitest/config";

// These folders of test/ need a registry, git history or other toolchains. Each is left out of
// `npm test`, and is run by `npm run test:FOLDER`.
const APART = ["package", "compatibility", "model", "languages"];

export default defineConfig(({ mode }) => ({
  test: {
    include: [`test/${APART.includes(mode) ? mode : `!(${APART.join("|")})`}/**/*.test.ts`],
    // The model needs nothing of the product.
    globalSetup: mode === "model" ? [] : ["test/support/global-setup.ts"],
    setupFiles: ["test/support/setup.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
  },
}));
