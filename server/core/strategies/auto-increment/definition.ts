import { checkName, MAX_ID } from "../../../../client/common/limits.js";
import { invalidDefinition } from "../../protocol/definition.js";
import { type CountingDefinition, defineRange } from "../counting.js";

export interface AutoIncrementDefinition extends CountingDefinition {
  readonly strategy: "auto-increment";
}

export function defineAutoIncrement(
  name: string,
  options: { start?: bigint; max?: bigint; headroom?: bigint },
): AutoIncrementDefinition {
  checkName(name, "name");
  return { name, strategy: "auto-increment", ...defineRange(options), ...headroomSetting(options) };
}

export function headroomSetting({ headroom }: { headroom?: bigint }): { headroom?: bigint } {
  if (headroom === undefined) return {};
  if (headroom >= 1n && headroom <= MAX_ID) return { headroom };
  throw invalidDefinition(`headroom must be from 1 to ${MAX_ID}; got ${headroom}`);
}
