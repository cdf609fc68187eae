// What `node remove --force` and `node recover` share.
import {
  memberAt,
  type Membership,
  memberWithId,
  withOffsetsLost,
} from "../protocol/membership.js";
import { highestOf, type SequenceRecord } from "../protocol/records.js";
import { strategyOf } from "../strategies/table.js";
import { requireMembers, sessionOf } from "./preconditions.js";
import { type Contact, type NodeSession, reachedOf, statesOf } from "./sessions.js";

export interface ForcedChange {
  readonly before: Membership;
  readonly forced: Membership;
  /** The members that stay. Unless there is none, at least one of them is active. */
  readonly survivors: readonly NodeSession[];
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
  const shown = statesOf(contacts).map(({ enrollment }) => enrollment?.membership.version ?? 0);
  const forced = withOffsetsLost(
    before,
    lost.map(({ offset }) => offset),
    {
      activeSurvivors: active.length,
      // A fenced database's membership does not count, but it must not outrank this one later.
      minVersion: Math.max(minVersion, ...shown.map((version) => version + 1)),
    },
  );
  return { before, forced, survivors };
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

export function describeForcedChange(
  { before, forced }: ForcedChange,
  records: Iterable<SequenceRecord>,
): string[] {
  const closes = forced.orderedClosedVersion === forced.version;
  const closed = [...records].filter(
    ({ definition }) => closes && strategyOf(definition).needsMajority,
  );
  return [
    ...before.members
      .filter(({ offset }) => !memberAt(forced, offset))
      .map(({ offset }) => `force out the node at offset ${offset}`),
    ...listed(
      closed.map(
        ({ definition: { name } }) =>
          `close ordered sequence "${name}" until \`ticketd sequence advance ${name} --past ID\``,
      ),
    ),
  ];
}

const MAX_LISTED = 20;

/** Keeps a line for each of many sequences to what a person will read. */
export function listed(lines: readonly string[]): string[] {
  const more = lines.length - MAX_LISTED;
  return more > 0
    ? [...lines.slice(0, MAX_LISTED), `and the like for ${more} more sequences`]
    : [...lines];
}

/** How far a node at a lost offset starts above what is known. `adjusted` is what it would be given. */
export function describeJumps(
  known: readonly SequenceRecord[],
  adjusted: readonly SequenceRecord[],
): string[] {
  return adjusted.flatMap((record, at) => {
    const [after] = strategyOf(record.definition).marksAfterLoss?.(record, 0) ?? [];
    if (!after || !record.serving) return [];
    const from = highestOf(known[at] ?? record);
    return [
      `sequence "${record.definition.name}" jumps by ${after.mark - from}, from ${from} to ${after.mark}`,
    ];
  });
}

export const ORDERED_CLOSED =
  "Too few nodes survived to know the highest ID of an ordered sequence. Each stays closed until " +
  "`ticketd sequence advance NAME --past ID`, and the nodes that were forced out must stay stopped.";
