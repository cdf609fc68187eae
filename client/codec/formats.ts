import { toBase62 } from "./base62.js";

/** The ways to write a bare ID, by the names that the command line and HTTP take. */
export const ID_FORMATS = {
  decimal: (id: bigint) => id.toString(),
  base62: (id: bigint) => toBase62(id),
  "base62-sortable": (id: bigint) => toBase62(id, { alphabet: "sortable" }),
  hex: (id: bigint) => id.toString(16),
};

export type IdFormat = keyof typeof ID_FORMATS;
