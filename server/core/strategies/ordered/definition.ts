import { checkName } from "../../../../client/common/limits.js";
import { invalidDefinition } from "../../protocol/definition.js";
import type { Membership } from "../../protocol/membership.js";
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

/** Whether it awaits `advance`, because a forced change left nobody knowing its highest ID. */
export function isClosed(
  { openedVersion = 0 }: { openedVersion?: number },
  { orderedClosedVersion = 0 }: Membership,
): boolean {
  return openedVersion < orderedClosedVersion;
}

export function describeClosedSequence(name: string): string {
  return (
    `sequence "${name}" is closed: it lost a majority of its nodes, so none knows its highest ID. ` +
    `Stop those nodes, find the highest ID in use, and run \`ticketd sequence advance ${name} --past ID\``
  );
}
