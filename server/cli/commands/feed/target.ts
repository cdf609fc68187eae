import { quote } from "../../../../client/common/errors.js";
import { checkName } from "../../../../client/common/limits.js";
import { redact } from "../../../system/redact.js";
import { UsageError } from "../../input/usage.js";

/** A column, and the sequence of ticketd that feeds it. */
export interface Target {
  readonly sequence: string;
  /** `[SCHEMA.]TABLE.COLUMN`, as it was typed. Postgres reads the names. */
  readonly label: string;
  readonly table: string;
  readonly column: string;
}

const NAME = String.raw`(?:"(?:[^"]|"")+"|[a-zA-Z_\P{ASCII}][\w$\P{ASCII}]*)`;
const TARGET = new RegExp(String.raw`^([^="]*)=((?:${NAME}\.)?${NAME})\.(${NAME})$`, "u");

export function targetOf(word: string): Target {
  const [, sequence = "", table = "", column] = TARGET.exec(word.trim()) ?? [];
  if (column === undefined) {
    throw new UsageError(
      `${quote(redact(word))} is not SEQUENCE=[SCHEMA.]TABLE.COLUMN, such as orders=orders.id. ` +
        `Quote other names as SQL does: 'orders="Order lines".id'`,
    );
  }
  checkName(sequence);
  return { sequence, label: `${table}.${column}`, table, column };
}
