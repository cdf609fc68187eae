// npm's `prepare` script: compiles the project after `npm ci`, and before `npm pack` or an install
// from git. npm may also run it for `npx ticketd` in the checkout, which should not have to wait.
import { execSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";

const SOURCES = ["client", "proto", "server"];
const STAMP = "dist/.prepared";

const pathsIn = (folder) =>
  existsSync(folder) ? readdirSync(folder, { recursive: true }).map((p) => join(folder, p)) : [];

function isUpToDate() {
  if (!existsSync(STAMP)) return false;
  const builtMs = statSync(STAMP).mtimeMs;
  return SOURCES.flatMap(pathsIn).every((path) => statSync(path).mtimeMs <= builtMs);
}

/** tsc leaves behind what it made of a file that has since been moved, and npm would pack that. */
function removeOrphans() {
  for (const path of SOURCES.flatMap((folder) => pathsIn(join("dist", folder)))) {
    const [, stem] = /^dist.(.*)\.(js|d\.ts)$/.exec(path) ?? [];
    if (stem && !existsSync(`${stem}.ts`)) rmSync(path);
  }
}

if (process.env.npm_command !== "exec" || !isUpToDate()) {
  rmSync(STAMP, { force: true });
  removeOrphans();
  // The compiler's words go to stderr: stdout belongs to the command that npx goes on to run.
  execSync("npm run --silent build", { stdio: ["ignore", process.stderr, process.stderr] });
  writeFileSync(STAMP, "");
}
