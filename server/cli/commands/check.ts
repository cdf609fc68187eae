import type { Command } from "commander";
import { itemOf } from "../../api/status.js";
import { checkCluster } from "../../core/commands/check.js";
import { systemRuntime } from "../../system/runtime.js";
import {
  type DatabaseFlags,
  nodeFlagsOf,
  requireDatabases,
  withDatabaseFlags,
} from "../input/databases.js";
import { printable, printJson, printLines } from "../output/output.js";
import { examples } from "../input/usage.js";

export function addCheck(program: Command): void {
  withDatabaseFlags(program.command("check"))
    .summary("look for anything that is off, and say how to cure it")
    .description(
      "Looks for anything that is off in a cluster, and exits 1 if so. It changes nothing.",
    )
    .option("--json", "print JSON")
    .addHelpText("after", examples("check --db postgres://db-a/ids --db postgres://db-b/ids"))
    .action(async (flags: DatabaseFlags & { json?: boolean }, command: Command) => {
      const report = await checkCluster(await requireDatabases(flags), systemRuntime);
      const cureFlags = { nodes: nodeFlagsOf(command) };
      const findings = report.problems.map((problem) => itemOf(problem, cureFlags));
      const problems = findings.map(({ text }) => text);
      const notes = report.notes.map((note) => itemOf(note, cureFlags).text);
      const ok = problems.length === 0;
      if (!ok) process.exitCode = 1;
      const lines = [
        ...problems.map((problem) => `problem: ${problem}`),
        ...notes.map((note) => `note: ${note}`),
        ...(ok ? ["ok: every node is in order"] : []),
      ];
      await (flags.json
        ? printJson({ ok, problems, notes, findings })
        : printLines(lines.map(printable)));
    });
}
