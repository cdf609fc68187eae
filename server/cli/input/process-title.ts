import { redact } from "../../system/redact.js";

const TOKEN_FLAG = /^--(admin-)?token$/;

/** Takes tokens and passwords out of the command line that `ps` shows to every user of the machine. */
export function hideSecretArguments(): void {
  const args = process.argv.slice(2);
  const shown = args.map((arg, at) =>
    TOKEN_FLAG.test(args[at - 1] ?? "")
      ? "***"
      : redact(arg.replace(/^(--(?:admin-)?token=).*/s, "$1***")),
  );
  if (shown.some((arg, at) => arg !== args[at])) process.title = ["ticketd", ...shown].join(" ");
}
