import type { Command } from "commander";
import { TicketdError } from "../../../client/common/errors.js";
import { type ConnectFlags, withConnectFlags } from "../input/connect.js";
import { withSequence } from "../input/suggest.js";
import { examples } from "../input/usage.js";
import { printable, printJson, printLines, say } from "../output/output.js";

type Flags = ConnectFlags & { scope?: string; json?: boolean };

export function addParse(program: Command): void {
  const command = program
    .command("parse")
    .summary("turn a template's texts back into IDs")
    .description(
      "Turns texts back into IDs, a line each, with any scope, period and date that they show. A " +
        "text that cannot be read is reported, and the exit code is then 1.",
    )
    .argument("<sequence>", "the sequence whose template wrote them")
    .argument("<text...>")
    .option("--scope <scope>", "their scope, where the template does not show it")
    .option("--json", "print a JSON array")
    .addHelpText("after", examples("parse invoices INV-2026-000042"));
  withConnectFlags(command).action((name: string, texts: string[], flags: Flags) =>
    withSequence(name, flags, async (client) => {
      const all = [];
      for (const text of texts) {
        try {
          all.push({ text, ...(await client.parseText(name, text, { scope: flags.scope })) });
        } catch (error) {
          if (!(error instanceof TicketdError) || error.reason !== "INVALID_ID") throw error;
          say(`error: ${error.message}`);
          process.exitCode = 1;
        }
      }
      if (flags.json) return printJson(all);
      await printLines(
        all.map(({ id, scope, period, date }) =>
          printable(
            [id, scope && `scope=${scope}`, period && `period=${period}`, date && `date=${date}`]
              .filter((part) => part !== undefined && part !== "")
              .join("  "),
          ),
        ),
      );
    }),
  );
}
