import { proposeThenGrant } from "../protocol/ceiling.js";
import { isSameDefinition } from "../protocol/definition.js";
import type { Membership } from "../protocol/membership.js";
import { inPages } from "../protocol/pages.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import { nextRaise } from "../strategies/table.js";
import type { NodeSession } from "./sessions.js";

/** Everything that these nodes know together. Where definitions differ, the earlier node's wins. */
export async function gather(nodes: readonly NodeSession[]): Promise<Map<string, SequenceRecord>> {
  return combineAll((await Promise.all(nodes.map((node) => node.readAll()))).flat());
}

export async function install(
  records: readonly SequenceRecord[],
  nodes: readonly NodeSession[],
  membership: Membership,
): Promise<void> {
  for (const node of nodes) {
    for (const sequences of inPages(records)) {
      const { conflicts } = await node.write((session) => session.merge({ membership, sequences }));
      // A definition that never served is no loss; its creation can be tried again.
      const lost = sequences.find((r) => r.serving && conflicts.includes(r.definition.name));
      if (!lost) continue;
      throw new Error(
        `${node.address} has another definition of sequence "${lost.definition.name}". ` +
          "Run `ticketd node recover` on the node that is wrong, with an empty database",
      );
    }
  }
}

/** Raises the ceilings of these sequences. `members` must be every member, in any order. */
export async function raiseCeilings(
  records: readonly SequenceRecord[],
  members: readonly NodeSession[],
  membership: Membership,
): Promise<void> {
  const raises = records.map((record) => nextRaise(record, membership.step));
  await proposeThenGrant(raises, members, async (member, round) => {
    await install(round, [member], membership);
    return true;
  });
}

/**
 * Finishes the creation of each sequence whose definition every member holds. A node that is gone
 * may have been the only one to hear that it was finished, and may have served it.
 */
export async function finishCreations(
  members: readonly NodeSession[],
  membership: Membership,
): Promise<void> {
  const held = await Promise.all(members.map((node) => gather([node])));
  const unfinished = [
    ...combineAll(held.flatMap((records) => [...records.values()])).values(),
  ].filter(
    ({ serving, definition }) =>
      !serving &&
      held.every((records) => {
        const record = records.get(definition.name);
        return record && isSameDefinition(record.definition, definition);
      }),
  );
  await raiseCeilings(unfinished, members, membership);
}
