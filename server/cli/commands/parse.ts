import { Argument } from "commander";
import { TicketdError } from "../../../client/common/errors.js";
import { CONNECT_FLAGS, withSequence } from "../input/connect.js";
import { command, flag, toggle } from "../input/usage.js";
import { printable, printJson, printLines, say } from "../output/output.js";

export const parse = command("parse", {
  summary: "turn a template's texts back into IDs",
  description:
    "Turns texts back into IDs, a line each, with any scope, period and date that they show. A " +
    "text that cannot be read is reported, and the exit code is then 1.",
  examples: ["parse invoices INV-2026-000042"],
  args: [
    new Argument("<sequence>", "the sequence whose template wrote them"),
    new Argument("<text...>"),
  ],
  flags: {
    scope: flag("<scope>", "their scope, where the template does not show it"),
    json: toggle("print a JSON array"),
    ...CONNECT_FLAGS,
  },
  run: (flags, name: string, texts: string[]) =>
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
      const lines = all.map(({ id, scope, period, date }) => {
        const shown = Object.entries({ scope, period, date }).filter(([, value]) => value);
        return printable([id, ...shown.map((pair) => pair.join("="))].join("  "));
      });
      await printLines(lines);
    }),
});
