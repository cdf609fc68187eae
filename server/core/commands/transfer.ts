// Copying sequences between nodes, a page at a time, so that memory does not grow with their number.
import { proposeThenGrant } from "../protocol/ceiling.js";
import { middleClockMs } from "../protocol/clock.js";
import { isSameDefinition } from "../protocol/definition.js";
import { type Membership, offsetFor } from "../protocol/membership.js";
import { inPages, readTogether } from "../protocol/pages.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import { combineForCopying } from "../strategies/clock-marks.js";
import { hasStrategy, nextRaise, strategyOf } from "../strategies/table.js";
import type { NodeSession } from "./sessions.js";

/** Each page has a list from each node. */
export function pagesOf(nodes: readonly NodeSession[]): AsyncGenerator<SequenceRecord[][]> {
  return readTogether(nodes, (node, query) => node.run((session) => session.readSequences(query)));
}

/** The databases that are the members, one for each that answers, fenced or not. */
export function seatedAmong(nodes: readonly NodeSession[], membership: Membership): NodeSession[] {
  const whole = nodes.filter(({ state }) => !state.enrollment?.incomplete);
  return membership.members.flatMap(
    ({ offset }) => whole.find(({ nodeId }) => offsetFor(membership, nodeId) === offset) ?? [],
  );
}

/** What these nodes know together, of one page. Where definitions differ, the earlier node's wins. */
export function combinePage(
  nodes: readonly NodeSession[],
  lists: readonly SequenceRecord[][],
  { membership, seated }: { membership: Membership; seated: readonly NodeSession[] },
): SequenceRecord[] {
  const clocksMs = nodes.map(({ state }) => state.clockMs);
  // A slow clock must not drop a mark that was given out.
  const nowMs = middleClockMs(clocksMs, "later");
  const held = { lists, seated: seated.map((node) => lists[nodes.indexOf(node)] ?? []) };
  return [...combineForCopying(held, membership, nowMs).values()];
}

export async function* gather(
  nodes: readonly NodeSession[],
  membership: Membership,
): AsyncGenerator<SequenceRecord[]> {
  const seated = seatedAmong(nodes, membership);
  for await (const lists of pagesOf(nodes)) yield combinePage(nodes, lists, { membership, seated });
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
