// Asks the servers for what a file is read against.
import { checkTemplate, createTemplate } from "../../../../../client/codec/template/template.js";
import { TicketdError } from "../../../../../client/common/errors.js";
import type { Admin, Sequence } from "../../../../../client/index.js";
import { warn } from "../../../output/output.js";
import type { Ledger, Rows } from "./read.js";

export { readAdvances, readDocuments } from "./read.js";

export async function readFile<Item>(
  admin: Admin,
  name: string,
  read: (ledger: Ledger) => Rows<Item>,
): Promise<Rows<Item>> {
  const scopes = new Set<string>();
  for await (const { scope } of admin.listScopes(name)) scopes.add(scope);
  const sequence = await admin.getSequence(name);
  const rows = read({ sequence, template: await templateOf(admin, sequence), scopes });
  rows.notes.forEach(warn);
  return rows;
}

/** A file of plain numbers can be read without the right to see the template's secret. */
async function templateOf(admin: Admin, sequence: Sequence): Promise<Ledger["template"]> {
  if (sequence.template === undefined) return undefined;
  if (!checkTemplate(sequence).hasSecret) return createTemplate(sequence);
  try {
    return createTemplate(sequence, { secret: await admin.getSecret(sequence.name) });
  } catch (cause) {
    if (!(cause instanceof TicketdError) || cause.reason !== "ADMIN_REQUIRED") throw cause;
    return {
      parse() {
        throw new Error("its template has a secret. Give an admin token, or only numbers", {
          cause,
        });
      },
    };
  }
}
