import { cpSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/programs.js";
import { run, tempDirectory } from "../support/resources.js";

const TSC = "--strict --module nodenext --target es2022 --types node --skipLibCheck".split(" ");

/** A project outside the checkout, with builds installed under the given package names. */
export class Application {
  /** The builds share the dependencies of `base`. */
  constructor(builds, base) {
    const parent = tempDirectory();
    symlinkSync(join(base.root, "node_modules"), join(parent, "node_modules"));
    this.directory = join(parent, "application");
    for (const [name, { root, manifest }] of Object.entries(builds)) {
      const installed = join(this.directory, "node_modules", name);
      for (const path of ["dist", "migrations", "proto"]) {
        cpSync(join(root, path), join(installed, path), { recursive: true });
      }
      // TypeScript takes two packages of one name and version for the same files.
      writeFileSync(join(installed, "package.json"), JSON.stringify({ ...manifest, name }));
    }
    writeFileSync(join(this.directory, "package.json"), '{ "type": "module" }');
  }

  /** Compiles the source as main.ts, and gives the compiler's complaints. */
  async compile(source, ...flags) {
    writeFileSync(join(this.directory, "main.ts"), source);
    const tsc = join(ROOT, "node_modules/.bin/tsc");
    const { code, stdout, stderr } = await run(tsc, [...TSC, ...flags, "main.ts"], {
      cwd: this.directory,
    });
    return code === 0 ? "" : `tsc gave ${code}:\n${stdout}${stderr}`;
  }

  run(...args) {
    return run(process.execPath, ["main.js", ...args], { cwd: this.directory });
  }
}
