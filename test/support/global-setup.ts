import { execFileSync } from "node:child_process";
import { skipped } from "./programs.js";

/** Tests that start processes run the compiled product, so it is compiled first. */
export default function setup() {
  const missing = skipped();
  if (missing.length > 0 && process.env.CI === "true") {
    throw new Error(`Under CI nothing is skipped, and these cannot run:\n${missing.join("\n")}`);
  }
  execFileSync("npx", ["tsc", "-p", "tsconfig.build.json", "--noCheck"], { stdio: "inherit" });
  return () => missing.forEach((line) => console.warn(`SKIPPED ${line}`));
}
