import { defineConfig } from "vitest/config";

// These folders of test/ are slow, or need a registry, git history or other toolchains. Each is left
// out of `npm test`, and is run by `npm run test:FOLDER`.
const APART = ["faults", "package", "compatibility", "model", "languages", "failover"];

const BUILD = "test/support/global-setup.ts";
const SETUP = {
  compatibility: [BUILD, "test/compatibility/build-releases.ts"],
  model: [],
};

export default defineConfig(({ mode }) => ({
  test: {
    include: [`test/${APART.includes(mode) ? mode : `!(${APART.join("|")})`}/**/*.test.ts`],
    globalSetup: SETUP[mode] ?? [BUILD],
    setupFiles: ["test/support/setup.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
  },
}));
