import type { Admin, Sequence, SequenceOptions } from "../../../../client/index.js";
import type { LayoutFlags } from "../../input/layout-flags.js";

/** The flags of `sequence create` that some strategy takes. */
export interface DefinitionFlags extends LayoutFlags {
  workers?: string;
  maxWindow?: number;
  start?: bigint;
  max?: bigint;
  headroom?: bigint;
  dated?: "day" | "month" | "year";
  zone?: string;
  digits?: number;
  yearStarts?: string;
  dayStarts?: string;
}

export type Fields = Record<string, string | number | bigint | boolean | undefined>;

/** All that the `sequence` commands know of one strategy. */
export interface StrategyFlags {
  /** Its field in the API's `Sequence`. */
  field: "snowflake" | "autoIncrement" | "ordered" | "gapless";
  flags: (keyof DefinitionFlags)[];
  define(name: string, flags: DefinitionFlags): SequenceOptions;
  /** The definition and settings, as `list` shows them. An undefined field is left out. */
  fields(sequence: Sequence): Fields;
  /** What `show` adds to those. */
  moreFields(sequence: Sequence): Fields;
  /** What the fields mean for whoever runs it, a sentence or two each. */
  explain(sequence: Sequence): string[];
  /** What whoever has just created or changed it should think over. */
  warnings?(sequence: Sequence, admin: Admin): string[] | Promise<string[]>;
}
