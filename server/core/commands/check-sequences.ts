import { isSameDefinition } from "../protocol/definition.js";
import type { Membership } from "../protocol/membership.js";
import { combineAll, highestOf } from "../protocol/records.js";
import { formatDefinition, strategyOf } from "../strategies/table.js";
import type { NodeSession } from "./sessions.js";

/** Finds definitions that differ, and ceilings, worker numbers and ranges that are running out. */
export async function checkSequences(
  nodes: NodeSession[],
  membership: Membership,
): Promise<string[]> {
  const lists = await Promise.all(nodes.map((node) => node.readAll()));
  const held = lists.map(combineAll);
  const nowMs = Math.max(...nodes.map((node) => node.state.clockMs));
  const problems: string[] = [];
  for (const [name, record] of combineAll(lists.flat())) {
    const { definition } = record;
    const create = `\`ticketd sequence create ${name} ${formatDefinition(definition)}\``;
    for (const [index, { address }] of nodes.entries()) {
      const own = held[index]?.get(name);
      if (!own?.serving) {
        problems.push(
          `the creation of sequence "${name}" is unfinished on ${address}. Run ${create}`,
        );
      } else if (!isSameDefinition(own.definition, definition)) {
        problems.push(
          `${address} has another definition of sequence "${name}". ` +
            "Run `ticketd node recover` on the node that is wrong, with an empty database",
        );
      }
    }
    if (!record.serving) continue;

    const strategy = strategyOf(definition);
    const { warning } = strategy.rangeLeft(definition, { nowMs, highest: highestOf(record) });
    if (warning) problems.push(warning);
    problems.push(...strategy.problemsOf(record, membership, nowMs));
  }
  return problems;
}
