import { isDeepStrictEqual } from "node:util";
import { isSameIdentity } from "../protocol/definition.js";
import { majorityOf, type Membership } from "../protocol/membership.js";
import { combineAll, currentOf, highestOf } from "../protocol/records.js";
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
    if (record.settings?.retired && held.every((records) => records.get(name)?.settings?.retired))
      continue;
    const create = `\`ticketd sequence create ${name} ${formatDefinition(definition)}\``;
    for (const [index, { address }] of nodes.entries()) {
      const own = held[index]?.get(name);
      if (!own?.serving) {
        problems.push(
          `the creation of sequence "${name}" is unfinished on ${address}. Run ${create}`,
        );
      } else if (!isSameIdentity(own.definition, definition)) {
        problems.push(
          `${address} has another definition of sequence "${name}". ` +
            "Run `ticketd node recover` on the node that is wrong, with an empty database",
        );
      } else if (!isDeepStrictEqual(own.settings, record.settings)) {
        problems.push(
          `an update of sequence "${name}" has not reached ${address}. Run \`ticketd sequence update\` or \`retire\` again`,
        );
      }
    }
    if (!record.serving) continue;

    const strategy = strategyOf(definition);
    const { warning } = strategy.rangeLeft(currentOf(record), {
      nowMs,
      highest: highestOf(record),
    });
    if (warning) problems.push(warning);
    problems.push(...strategy.problemsOf(record, membership, nowMs));
    const active = nodes.filter(({ phase, state }) => phase === "active" && !state.readOnly);
    if (strategy.needsMajority && active.length < majorityOf(membership)) {
      problems.push(
        `sequence "${name}" gives no IDs: it needs ${majorityOf(membership)} active nodes, and has ${active.length}`,
      );
    }
  }
  return problems;
}
