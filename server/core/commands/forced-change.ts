// What `node remove` and `node recover` share.
import {
  isSameLineage,
  memberAt,
  type Membership,
  memberWithId,
  seatsOf,
  withHalvesTurned,
  withOffsetsLost,
  withoutOffsets,
} from "../protocol/membership.js";
import { highestOf, type SequenceRecord } from "../protocol/records.js";
import { vouchedMembership } from "../standing/memberships.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import type { NodeSession } from "./sessions.js";
import { doubtedAmong, type Survey } from "./survey.js";
import { copyRest, gather, install, publish, seatedAmong } from "./transfer.js";

export interface ForcedChange {
  readonly before: Membership;
  readonly forced: Membership;
  /** The members that stay. Unless there is none, at least one of them is active. */
  readonly survivors: readonly NodeSession[];
  /** A survivor that has restarted, and loses the last peer that could vouch for it. */
  readonly doubted?: NodeSession | undefined;
}

/**
 * A node that never finished joining goes as well: the marks that it was to copy may be among those
 * lost. `minVersion` is for where the version may have been higher than any database shows.
 */
export function planForcedChange(
  offsets: readonly number[],
  before: Membership,
  survey: Survey,
  minVersion = 0,
): ForcedChange {
  const joined = before.members.filter((member) => survey.holderOf(member)?.phase !== "joining");
  const staying = joined.filter(({ offset }) => !offsets.includes(offset));
  const survivors = survey.inService(before, staying);
  const active = survivors.filter(({ phase }) => phase === "active");
  if (survivors[0]) checkSurvivors(survivors[0], active, before, survey);
  const lost = before.members.filter((member) => !staying.includes(member));
  const [doubted] = lost.length > 0 ? doubtedAmong(survivors) : [];
  const wereActive = joined.map(({ offset }) => offset).filter((at) => offsets.includes(at));
  // A fenced database's membership does not count, but it must not outrank this one later.
  const aboveShown = survey.nodes.map(({ held }) => (held?.version ?? 0) + 1);
  const forced = withOffsetsLost(
    withHalvesTurned(before, wereActive),
    lost.map(({ offset }) => offset),
    {
      activeSurvivors: doubted ? 0 : active.length,
      minVersion: Math.max(minVersion, ...aboveShown),
    },
  );
  return { before, forced, survivors, doubted };
}

function checkSurvivors(
  first: NodeSession,
  active: readonly NodeSession[],
  before: Membership,
  survey: Survey,
): void {
  if (active.length === 0) {
    const all = before.members.map(({ offset }) => `${offset}=URL`).join(" ");
    throw new Error(
      `that would leave no active node: ${first.address} was being removed, perhaps long ago, so it is ` +
        "no survivor. Name an active node with --db. If none is left, go by this one as a backup, " +
        `with \`ticketd node recover ${all} --past SEQUENCE=ID\``,
    );
  }
  // A node that was forced out and never heard of it says "active" too.
  const doubter = survey.nodes.find(({ held }) => {
    const newer = held && held.version > before.version;
    return newer && !active.some(({ nodeId }) => memberWithId(held, nodeId));
  });
  if (!doubter) return;
  throw new Error(
    `${doubter.address} knows a later membership, without ${active.map(({ address }) => address).join(" or ")}. ` +
      "Leave out whichever side is out of date, and keep it stopped",
  );
}

/**
 * Tells the survivors. One that is in doubt first skips to the ceilings, as if its offset were lost
 * too: from then on it is believed by itself, or by joiners that know only what it told them.
 */
export async function applyForcedChange(
  { before, forced, survivors, doubted }: ForcedChange,
  { say }: CommandContext,
): Promise<void> {
  await publish(before, survivors);
  if (doubted) {
    const offset = doubted.offsetIn(before) ?? 0;
    const members = new Set([doubted, ...seatedAmong(doubted.beside, before)]);
    for await (const { known } of gather([...members], before)) {
      const skipped = known.flatMap((record) => {
        if (!record.serving || !hasStrategy(record.definition)) return [];
        const marks = strategyOf(record.definition).marksAfterLoss?.(record, offset);
        return marks ? { ...record, marks } : [];
      });
      await install(skipped, [doubted], before);
    }
    say(
      `Moved ${doubted.address} above the ceilings, as it has restarted and may have been restored.`,
    );
  }
  await publish(forced, survivors);
}

/** Lets databases that are no longer members know it, so that they stop. Says which did not hear. */
export async function dismiss(
  membership: Membership,
  nodes: readonly NodeSession[],
  { say }: CommandContext,
  { acrossLineages }: { acrossLineages: boolean },
): Promise<void> {
  for (const node of nodes) {
    const held = vouchedMembership(node.state);
    if (!held || memberWithId(membership, node.nodeId)) continue;
    const across = acrossLineages && !isSameLineage(held, membership);
    await node
      .write((session) =>
        across ? session.changeLineage({ membership }) : session.adopt({ membership }),
      )
      .catch(() => {
        say(
          `Warning: ${node.address} could not be told that it is no longer a node. Stop it for good, ` +
            "and never name it as a survivor.",
        );
      });
  }
}

/**
 * An ordinary removal. Gives every staying member the highest marks of all, and only then gives up
 * the seats of those that leave, and any that were empty.
 */
export async function shrink(
  before: Membership,
  staying: readonly NodeSession[],
  leaving: readonly NodeSession[] = [],
): Promise<Membership> {
  if (staying.length === seatsOf(before) && leaving.length === 0) return before;
  const sources = [...staying, ...leaving];
  for await (const { known } of gather(sources, before)) {
    await install(known, staying, before);
    await copyRest(known, { sources, targets: staying }, before);
  }
  const offsets = leaving.flatMap(({ nodeId }) => memberWithId(before, nodeId)?.offset ?? []);
  const after = withoutOffsets(before, offsets);
  await publish(after, staying);
  return after;
}

/** `adjust` gives a sequence as a node at a lost offset would get it. */
export async function describeForcedChange(
  { before, forced, doubted }: ForcedChange,
  sources: readonly NodeSession[],
  adjust = (record: SequenceRecord) => record,
): Promise<Record<"forcedOut" | "closings" | "jumps", string[]>> {
  const [closings, jumps] = [new Listing(), new Listing()];
  for await (const page of gather(sources, before)) {
    for (const known of page.known.filter(({ definition }) => hasStrategy(definition))) {
      const record = adjust(known);
      const { name } = record.definition;
      const { needsMajority, perScope } = strategyOf(record.definition);
      const closes =
        forced.orderedClosedVersion === forced.version && record.openedVersion !== forced.version;
      const cure = perScope
        ? `number import ${name} --file CSV`
        : `sequence advance ${name} --past ID`;
      if (closes && needsMajority)
        closings.add(`close sequence "${name}" until \`ticketd ${cure} --reopen\``);
      const jump = describeJump(known, record);
      if (jump) jumps.add(jump);
    }
  }
  const forcedOut = before.members
    .filter(({ offset }) => !memberAt(forced, offset))
    .map(({ offset }) => `force out the node at offset ${offset}`);
  if (doubted)
    forcedOut.push(
      `treat ${doubted.address} as restored and move it above the ceilings, as it has restarted and no node can vouch for it ` +
        `(if it lost no commit, \`ticketd node resume ${doubted.offsetIn(before) ?? 0}\` first avoids that)`,
    );
  return { forcedOut, closings: closings.lines, jumps: jumps.lines };
}

const MAX_LISTED = 20;

/** Keeps a line for each of many sequences to what a person will read. */
class Listing {
  readonly #first: string[] = [];
  #more = 0;

  add(line: string): void {
    if (this.#first.length < MAX_LISTED) this.#first.push(line);
    else this.#more++;
  }

  get lines(): string[] {
    return [
      ...this.#first,
      ...(this.#more > 0 ? [`and the like for ${this.#more} more sequences`] : []),
    ];
  }
}

/** How far a node at a lost offset starts above what is known. */
function describeJump(known: SequenceRecord, adjusted: SequenceRecord): string | undefined {
  const [after] = strategyOf(adjusted.definition).marksAfterLoss?.(adjusted, 0) ?? [];
  if (!after || !adjusted.serving) return undefined;
  const from = highestOf(known);
  return `sequence "${known.definition.name}" jumps by ${after.mark - from}, from ${from} to ${after.mark}`;
}

export const ORDERED_CLOSED =
  "Too few nodes survived to know the highest ID of an ordered or gapless sequence. Each stays closed until " +
  "`ticketd sequence advance` or `ticketd number import` is run with --reopen; `ticketd check` gives the " +
  "command for each. The nodes that were forced out must stay stopped.";
