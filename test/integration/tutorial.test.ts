// The tutorial, typed into one shell as it is written. Only its ports are replaced.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ownedDirectory } from "../support/postgres.js";
import { postgresProgram, programs, ROOT } from "../support/programs.js";
import { defer, freePort, launch, run, tempDirectory } from "../support/resources.js";
import { ENV } from "../support/ticketd.js";

const PAGE = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8");
const STEPS = [...PAGE.matchAll(/```sh\n(.*?)```\s*(?:```text\n(.*?)```)?/gs)];
const END = "--- the end of a step ---\n";

/** Postgres refuses to run as root, so root's commands become nobody's. */
function postgresCommands() {
  const folder = tempDirectory();
  const asUser = process.getuid() === 0 ? "setpriv --reuid 65534 --regid 65534 --clear-groups" : "";
  for (const name of ["initdb", "pg_ctl"]) {
    const script = `#!/bin/sh\nexec ${asUser} '${postgresProgram(name)}' "$@"\n`;
    writeFileSync(join(folder, name), script, { mode: 0o755 });
  }
  return folder;
}

/** The page's nodes have the ports 5441 to 5443, which it writes as 544$n. */
async function freePrefix() {
  for (const ports = []; ; ports.push(await freePort())) {
    const [first, , last] = ports.slice(-3);
    if (first % 10 === 1 && last === first + 2) return (first - 1) / 10;
  }
}

/** What differs from run to run: the cluster's id, the node that is asked, and a cure with the folder's path. */
const settled = (output) =>
  output
    .replaceAll(/[0-9a-f]{8}-[0-9a-f-]{27}/g, "CLUSTER")
    .replace(/^([123])\n(\d)\n(\d)$/m, (_, a, b, c) => `steps of ${b - a} and ${c - b}`)
    .replace(/(?<=Start it,).*/, "");

test.skipIf(!programs.postgres)("the tutorial's commands print what it shows", async () => {
  const ports = { 544: await freePrefix(), 50051: await freePort(), 50052: await freePort() };
  const local = (text) => text.replaceAll(/\b(544|5005[12])/g, (port) => ports[port]);
  const [folder, commands] = [ownedDirectory(), postgresCommands()];
  defer(async () => {
    for (const node of readdirSync(folder).map((name) => join(folder, name))) {
      if (existsSync(join(node, "postmaster.pid")))
        await run(join(commands, "pg_ctl"), ["stop", "-m", "immediate", "-D", node]);
    }
  });
  const script = [
    `set -e; shopt -s expand_aliases; exec 2>&1; mktemp() { echo '${folder}'; }`,
    "trap 'kill $(jobs -p) 2> /dev/null || true' EXIT",
    ...STEPS.map(([, typed]) => `${local(typed)}printf -- '${END}'`),
  ].join("\n");
  const env = { ...ENV, PATH: `${commands}:${ENV.PATH}` };
  const shell = launch("bash", ["-c", script], { cwd: ROOT, env });
  defer(() => shell.child.kill("SIGTERM") && shell.exited);
  expect(await shell.exited, shell.stdout).toBe(0);

  const printed = shell.stdout.replaceAll(/^bash: .* Killed .*\n/gm, "").split(END);
  expect(printed.slice(0, -1).map(settled)).toEqual(
    STEPS.map(([, , shown = ""]) => settled(local(shown))),
  );
});
