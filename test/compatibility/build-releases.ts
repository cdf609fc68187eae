import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { ROOT } from "../support/programs.js";
import { mustRun } from "../support/resources.js";
import { Build } from "./build.js";
import { RELEASES } from "./releases.js";

/** Builds each release from git history, with its own lock file, unless that was done before. */
export default async function setup() {
  await Promise.all(RELEASES.filter((release) => !existsSync(Build.of(release).root)).map(build));
}

async function build(release) {
  const { root } = Build.of(release);
  const archive = archiveOf(release);
  // Not in its place: under a node_modules, tsc does not resolve a package's imports of itself.
  const cwd = mkdtempSync(join(tmpdir(), "ticketd-release-"));
  try {
    await mustRun("tar", ["-x"], { cwd, input: archive });
    await mustRun("npm", ["ci", "--no-audit", "--no-fund", "--ignore-scripts"], { cwd });
    // It was checked when it was released.
    await mustRun("npx", ["tsc", "-p", "tsconfig.build.json", "--noCheck"], { cwd });
    // In two steps, so that a copy which is cut short is not taken for a whole one.
    const partial = `${root}.partial`;
    rmSync(partial, { recursive: true, force: true });
    mkdirSync(dirname(root), { recursive: true });
    await mustRun("mv", [cwd, partial]);
    renameSync(partial, root);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

function archiveOf({ version, commit }) {
  const git = spawnSync("git", ["archive", commit], { cwd: ROOT, maxBuffer: 2 ** 28 });
  if (git.status === 0) return git.stdout;
  throw new Error(
    `Release ${version} is built from commit ${commit}, which git cannot give here ` +
      `(${git.error?.message ?? String(git.stderr).trim()}). This test needs a clone with its ` +
      "history. In a shallow one, run `git fetch --unshallow`.",
  );
}
