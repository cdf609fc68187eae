// What `node remove --force` and `node recover` share.
import {
  memberAt,
  type Membership,
  memberWithId,
  offsetFor,
  withHalvesTurned,
  withOffsetsLost,
} from "../protocol/membership.js";
import { highestOf, type SequenceRecord } from "../protocol/records.js";
import { isBelieved } from "../standing/rewinds.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import { requireMembers, sessionOf } from "./preconditions.js";
import { publish } from "./publish.js";
import { type Contact, type NodeSession, reachedOf, statesOf } from "./sessions.js";
import { gather, install, seatedAmong } from "./transfer.js";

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
  contacts: readonly Contact[],
  minVersion = 0,
): ForcedChange {
  const staying = before.members.filter(
    (member) =>
      !offsets.includes(member.offset) && sessionOf(member, contacts)?.phase !== "joining",
  );
  const survivors = requireMembers(staying, before, contacts);
  const active = survivors.filter(({ phase }) => phase === "active");
  checkSurvivors(survivors, active, before, contacts);
  const lost = before.members.filter((member) => !staying.includes(member));
  const doubted = survivors.find(
    ({ state }) => lost.length > 0 && !isBelieved(state, statesOf(survivors)),
  );
  const shown = statesOf(contacts).map(({ enrollment }) => enrollment?.membership.version ?? 0);
  const wereActive = lost.filter((member) => sessionOf(member, contacts)?.phase !== "joining");
  const forced = withOffsetsLost(
    withHalvesTurned(
      before,
      wereActive.map(({ offset }) => offset),
    ),
    lost.map(({ offset }) => offset),
    {
      activeSurvivors: doubted ? 0 : active.length,
      // A fenced database's membership does not count, but it must not outrank this one later.
      minVersion: Math.max(minVersion, ...shown.map((version) => version + 1)),
    },
  );
  return { before, forced, survivors, doubted };
}

function checkSurvivors(
  survivors: readonly NodeSession[],
  active: readonly NodeSession[],
  before: Membership,
  contacts: readonly Contact[],
): void {
  const [first] = survivors;
  if (!first) return;
  if (active.length === 0) {
    const all = before.members.map(({ offset }) => `${offset}=URL`).join(" ");
    throw new Error(
      `that would leave no active node: ${first.address} was being removed, perhaps long ago, so it is ` +
        "no survivor. Name an active node with --db. If none is left, go by this one as a backup, " +
        `with \`ticketd node recover ${all} --past SEQUENCE=ID\``,
    );
  }
  // A node that was forced out and never heard of it says "active" too.
  const doubter = reachedOf(contacts).find(({ state: { enrollment } }) => {
    const newer = enrollment && enrollment.membership.version > before.version;
    return newer && !active.some(({ nodeId }) => memberWithId(enrollment.membership, nodeId));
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
    const offset = offsetFor(before, doubted.nodeId) ?? 0;
    const members = new Set([doubted, ...seatedAmong(doubted.beside, before)]);
    for await (const page of gather([...members], before)) {
      const skipped = page.flatMap((record) => {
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

/** `adjust` gives a sequence as a node at a lost offset would get it. */
export async function describeForcedChange(
  { before, forced, doubted }: ForcedChange,
  pages: AsyncIterable<SequenceRecord[]>,
  adjust = (record: SequenceRecord) => record,
): Promise<Record<"forcedOut" | "closings" | "jumps", string[]>> {
  const [closings, jumps] = [new Listing(), new Listing()];
  for await (const page of pages) {
    for (const known of page.filter(({ definition }) => hasStrategy(definition))) {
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
        `(if it lost no commit, \`ticketd node resume ${offsetFor(before, doubted.nodeId) ?? 0}\` first avoids that)`,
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
