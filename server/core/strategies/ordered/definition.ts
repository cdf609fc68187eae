import { checkName } from "../../../../client/common/limits.js";
import { invalidDefinition } from "../../protocol/definition.js";
import { type CountingDefinition, defineRange } from "../counting.js";
import { type Dating, defineDating } from "./dating.js";

export interface OrderedDefinition extends CountingDefinition {
  readonly strategy: "ordered";
  readonly dated?: Dating;
}

export function defineOrdered(
  name: string,
  { start, max, dated }: { start?: bigint; max?: bigint; dated?: Partial<Dating> },
): OrderedDefinition {
  checkName(name, "name");
  if (dated && (start ?? max) !== undefined) {
    throw invalidDefinition("a dated sequence takes no start or max: its date and digits set both");
  }
  return {
    name,
    strategy: "ordered",
    ...defineRange({ start, max }),
    ...(dated && { dated: defineDating(dated) }),
  };
}
