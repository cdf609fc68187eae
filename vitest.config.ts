import { defineConfig } from "vitest/config";
import { BRIEF_WASM } from "./test/support/programs.js";

// These folders of test/ are slow, or need a registry, git history or other toolchains. They are left
// out of `npm test`, and run by `npm run test:MODE`.
const MODES = {
  faults: ["faults"],
  failover: ["failover"],
  package: ["package"],
  compatibility: ["compatibility"],
  model: ["model"],
  defences: ["defences"],
  release: ["release"],
  languages: ["languages", "conformance"],
};
const APART = Object.values(MODES).flat();

const BUILD = "test/support/global-setup.ts";
const SETUP = {
  compatibility: [BUILD, "test/compatibility/build-releases.ts"],
  release: [BUILD, "test/compatibility/build-releases.ts"],
  model: [],
  defences: [],
};

export default defineConfig(({ mode }) => ({
  test: {
    include: (MODES[mode] ?? [`!(${APART.join("|")})`]).map((f) => `test/${f}/**/*.test.ts`),
    globalSetup: SETUP[mode] ?? [BUILD],
    setupFiles: ["test/support/setup.ts"],
    execArgv: [BRIEF_WASM],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Each file of the languages runs a fleet, and a client in every language.
    maxWorkers: mode === "languages" ? 1 : 2,
  },
}));
