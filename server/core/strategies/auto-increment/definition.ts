import { checkName } from "../../../../client/common/limits.js";
import { type CountingDefinition, defineRange } from "../counting.js";

export interface AutoIncrementDefinition extends CountingDefinition {
  readonly strategy: "auto-increment";
}

export function defineAutoIncrement(
  name: string,
  options: { start?: bigint; max?: bigint },
): AutoIncrementDefinition {
  checkName(name, "name");
  return { name, strategy: "auto-increment", ...defineRange(options) };
}
