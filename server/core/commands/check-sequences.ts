import { headroomLeft } from "../protocol/ceiling.js";
import {
  formatDefinition,
  isSameDefinition,
  rangeWarning,
  type SnowflakeDefinition,
} from "../protocol/definition.js";
import type { Membership } from "../protocol/membership.js";
import { combineAll, highestOf, type SequenceRecord } from "../protocol/records.js";
import { countWorkers } from "../strategies/snowflake/workers.js";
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

    const highest = highestOf(record);
    const warning = rangeWarning(definition, { nowMs, highest });
    if (warning) problems.push(warning);
    const { step } = membership;
    if (definition.strategy === "snowflake") {
      problems.push(...checkWorkers(definition, record, membership, nowMs));
    } else if (headroomLeft(definition, { highest, ceiling: record.granted, step }) < 0.25) {
      problems.push(
        `sequence "${name}" is close to its ceiling, ${record.granted}, which only all nodes ` +
          "together can raise. Bring back or force out any that is down, give every server every " +
          `URL, and run \`ticketd sequence advance ${name} --past 0\``,
      );
    }
  }
  return problems;
}

function* checkWorkers(
  { name, workers }: SnowflakeDefinition,
  { marks }: SequenceRecord,
  { step, members }: Membership,
  nowMs: number,
): Generator<string> {
  const offsets = members.map((member) => member.offset);
  const owners = offsets.filter((offset) => countWorkers(workers, { step, offsets: [offset] }) > 0);
  const busy = marks.filter(({ mark }) => mark >= nowMs).map(({ slot }) => slot);
  const total = countWorkers(workers, { step, offsets });
  const free = countWorkers(workers, { step, offsets }, busy);
  if (free <= total / 10) {
    yield (
      `sequence "${name}" has ${free} of ${total} worker numbers free. Run fewer servers, ` +
      "restart them less often, fill vacant offsets, or move to a layout with more numbers"
    );
  } else if (owners.length === 1 && offsets.length > 1) {
    yield (
      `all worker numbers of sequence "${name}" belong to offset ${owners.join()}, so it ` +
      "stops when that node does. Move to a sequence whose --workers span more offsets"
    );
  }
}
