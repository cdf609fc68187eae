// Copying sequences between nodes, a page at a time, so that memory does not grow with their number.
import { proposeThenGrant } from "../protocol/ceiling.js";
import { middleClockMs } from "../protocol/clock.js";
import { isSameDefinition } from "../protocol/definition.js";
import type { Membership } from "../protocol/membership.js";
import { inPages, readTogether } from "../protocol/pages.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import { combineForCopying } from "../strategies/clock-marks.js";
import { hasStrategy, nextRaise, strategyOf } from "../strategies/table.js";
import type { NodeSession } from "./sessions.js";

type Nodes = readonly NodeSession[];

interface Page {
  /** What the nodes know together. Where definitions differ, the earlier node's wins. */
  readonly known: SequenceRecord[];
  /** What one of them holds of a sequence. */
  readonly heldBy: (node: NodeSession, of: SequenceRecord) => SequenceRecord | undefined;
}

export async function* pagesOf(
  nodes: Nodes,
  combine = (lists: SequenceRecord[][]) => combineAll(lists.flat()),
): AsyncGenerator<Page> {
  for await (const lists of readTogether(nodes, (node, query) => node.sequences(query))) {
    const held = lists.map(combineAll);
    yield {
      known: [...combine(lists).values()],
      heldBy: (node, { definition }) => held[nodes.indexOf(node)]?.get(definition.name),
    };
  }
}

/** As `pagesOf`, for copying: without the marks beyond the clocks that no majority can have granted. */
export function gather(
  nodes: Nodes,
  membership: Membership,
  seated: Nodes = seatedAmong(nodes, membership),
): AsyncGenerator<Page> {
  return pagesOf(nodes, (lists) => {
    const clocksMs = nodes.map(({ state }) => state.clockMs);
    const held = { lists, seated: seated.map((node) => lists[nodes.indexOf(node)] ?? []) };
    // A slow clock must not drop a mark that was given out.
    return combineForCopying(held, membership, middleClockMs(clocksMs, "later"));
  });
}

/** The databases that are the members, one for each that answers, fenced or not. */
export function seatedAmong(nodes: Nodes, membership: Membership): NodeSession[] {
  const whole = nodes.filter(({ state }) => !state.enrollment?.incomplete);
  return membership.members.flatMap(
    ({ offset }) => whole.find((node) => node.offsetIn(membership) === offset) ?? [],
  );
}

/** All that these nodes hold of the named sequences. */
export async function readNamed(nodes: Nodes, names: readonly string[]): Promise<SequenceRecord[]> {
  return (await Promise.all(nodes.map((node) => node.sequences({ names })))).flat();
}

/** Writes a membership to each in turn. Writing it again does nothing. */
export async function publish(membership: Membership, nodes: Nodes): Promise<void> {
  for (const node of nodes) await node.write((session) => session.adopt({ membership }));
}

export async function install(
  records: readonly SequenceRecord[],
  nodes: Nodes,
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
  { sources, targets }: Record<"sources" | "targets", Nodes>,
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
  members: Nodes,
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
export async function finishCreations(members: Nodes, membership: Membership): Promise<void> {
  for await (const { known, heldBy } of pagesOf(members)) {
    const isEverywhere = (record: SequenceRecord) =>
      members.every((node) => {
        const own = heldBy(node, record);
        return own && isSameDefinition(own.definition, record.definition);
      });
    const unfinished = known.filter((record) => !record.serving && isEverywhere(record));
    await raiseCeilings(unfinished, members, membership);
  }
}
