import { execFileSync } from "node:child_process";

/** Tests that start processes run the compiled product, so it is compiled first. */
export default function setup() {
  execFileSync("npx", ["tsc", "-p", "tsconfig.build.json", "--noCheck"], { stdio: "inherit" });
}
