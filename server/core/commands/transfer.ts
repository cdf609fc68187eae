// Copying sequences between nodes, a page at a time, so that memory does not grow with their number.
import { proposeThenGrant } from "../protocol/ceiling.js";
import { isSameDefinition } from "../protocol/definition.js";
import { type Membership, memberWithId } from "../protocol/membership.js";
import { inPages, readTogether } from "../protocol/pages.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import { combineForCopying } from "../strategies/clock-marks.js";
import { hasStrategy, nextRaise, strategyOf } from "../strategies/table.js";
import type { NodeSession } from "./sessions.js";

/** Each page has a list from each node. */
export function pagesOf(nodes: readonly NodeSession[]): AsyncGenerator<SequenceRecord[][]> {
  return readTogether(nodes, (node, query) => node.run((session) => session.readSequences(query)));
}

/** What these nodes know together, of one page. Where definitions differ, the earlier node's wins. */
export function combinePage(
  nodes: readonly NodeSession[],
  lists: readonly SequenceRecord[][],
  membership: Membership,
): SequenceRecord[] {
  const isSound = (at: number) => {
    const node = nodes[at];
    return node?.phase === "active" && !node.fenced && memberWithId(membership, node.nodeId);
  };
  const sound = lists.filter((_, at) => isSound(at));
  const others = lists.filter((_, at) => !isSound(at));
  return [...combineForCopying({ sound, others }, membership, earliestClockMs(nodes)).values()];
}

export function earliestClockMs(nodes: readonly NodeSession[]): number {
  return Math.min(...nodes.map(({ state }) => state.clockMs));
}

export async function* gather(
  nodes: readonly NodeSession[],
  membership: Membership,
): AsyncGenerator<SequenceRecord[]> {
  for await (const lists of pagesOf(nodes)) yield combinePage(nodes, lists, membership);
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

/** Gives the targets what these sequences have beside their records, which must be there already. */
export async function copyRest(
  records: readonly SequenceRecord[],
  { sources, targets }: Record<"sources" | "targets", readonly NodeSession[]>,
  membership: Membership,
): Promise<void> {
  for (const record of records.filter((one) => one.serving && hasStrategy(one.definition))) {
    const strategy = strategyOf(record.definition);
    for (const target of strategy.copyRest ? targets : []) {
      const others = sources.filter((source) => source !== target).map(({ link }) => link);
      if (await strategy.copyRest?.(record, { sources: others, target: target.link, membership }))
        continue;
      throw new Error(
        `a node changed while sequence "${record.definition.name}" was copied to ${target.address}. ` +
          "It is safe to run the command again",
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
  for await (const lists of pagesOf(members)) {
    const held = lists.map(combineAll);
    const unfinished = [...combineAll(lists.flat()).values()].filter(
      ({ serving, definition }) =>
        !serving &&
        held.every((records) => {
          const record = records.get(definition.name);
          return record && isSameDefinition(record.definition, definition);
        }),
    );
    await raiseCeilings(unfinished, members, membership);
  }
}
