// The code in the libraries' READMEs.
import { readFileSync } from "node:fs";
import { DatingPeriod } from "../../client/index.js";
import { ROOT } from "../support/programs.js";
import { at } from "./built.js";

/** The sequence of each month-end run. */
export const INVOICES = {
  name: "invoices",
  gapless: { dated: { period: DatingPeriod.DATING_PERIOD_YEAR } },
  template: "INV-{yyyy}-{n:6}",
};

/** The first block of a kind after a heading. Only the checkout's path and the server are filled in. */
export function blockOf(language, address, { kind = language, heading = "" } = {}) {
  const readme = readFileSync(at(`sdk/${language}/README.md`), "utf8");
  const [, block] = new RegExp(`${heading}.*?\`\`\`${kind}\n(.*?)\`\`\``, "s").exec(readme);
  return block.replaceAll("path/to/ticketd/", ROOT).replace("127.0.0.1:50051", address);
}

/** What the first sample of each prints. */
export const FIRST_OUTPUTS = {
  python: /^\d+\n\[\d+, \d+, \d+\]\n\d+\n$/,
  go: /^\d+\n$/,
  java: /^\d+\n\d+\n$/,
};
