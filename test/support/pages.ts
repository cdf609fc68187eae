// Runs the commands of a page of the manual as they are written there.
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { postgresProgram, ROOT } from "./programs.js";
import { launch, tempDirectory } from "./resources.js";
import { BIN, ENV } from "./ticketd.js";

/** The blocks of code under a heading, up to the next heading. */
export function blocksOf(page, heading, language = "sh") {
  const text = readFileSync(join(ROOT, page), "utf8");
  const blocks = [];
  let under;
  for (const [, title, kind, code] of text.matchAll(/^#+ ([^\n]*)|^```(\w*)\n(.*?)^```/gms)) {
    under = title ?? under;
    if (kind === language && under === heading) blocks.push(code);
  }
  if (blocks.length === 0) throw new Error(`${page} has no ${language} under "${heading}"`);
  return blocks;
}

/** A reader's shell: an empty folder, `ticketd` and Postgres's programs, and variables that last. */
export class Shell {
  folder = tempDirectory();
  #exports = [];

  constructor(variables) {
    const bin = tempDirectory();
    const script = `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`;
    writeFileSync(join(bin, "ticketd"), script, { mode: 0o755 });
    const PATH = [bin, dirname(postgresProgram("pg_dump")), ENV.PATH].join(delimiter);
    this.env = { ...ENV, PATH, ...variables };
  }

  write(name, content) {
    writeFileSync(join(this.folder, name), content);
  }

  launch(script) {
    const all = [...this.#exports, script].join("\n");
    this.#exports.push(...(script.match(/^export .*/gm) ?? []));
    return launch("sh", ["-ec", all], { cwd: this.folder, env: this.env });
  }

  /** Resolves to what the commands printed, and throws if one fails. */
  async run(script) {
    const running = this.launch(script);
    if ((await running.exited) === 0) return running.stdout;
    throw new Error(`${script} failed:\n${running.stdout}${running.stderr}`);
  }
}
