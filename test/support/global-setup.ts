import { execFileSync } from "node:child_process";
import { makeHome } from "./postgres.js";
import { programs, skipped } from "./programs.js";
import { cleanUp } from "./resources.js";

/** Tests that start processes run the compiled product, so it is compiled first, unless CI has. */
export default async function setup() {
  const missing = skipped();
  if (missing.length > 0 && process.env.CI === "true") {
    throw new Error(`Under CI nothing is skipped, and these cannot run:\n${missing.join("\n")}`);
  }
  if (!process.env.TEST_COMPILED) {
    execFileSync("npx", ["tsc", "-p", "tsconfig.build.json", "--noCheck"], { stdio: "inherit" });
  }
  if (programs.postgres) await makeHome();
  return async () => {
    await cleanUp();
    missing.forEach((line) => console.warn(`SKIPPED ${line}`));
  };
}
