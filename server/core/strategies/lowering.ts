// A release that allowed any headroom may have put a ceiling so high that the loss of one node would
// end the sequence. It is lowered in the order opposite to a raise: first every node stops reserving,
// and only then is the bound on what they gave out replaced.
import { proposeThenGrant } from "../protocol/ceiling.js";
import type { Membership } from "../protocol/membership.js";
import { combine, isPaused, type SequenceRecord } from "../protocol/records.js";
import { hasStrategy, nextRaise, strategyOf } from "./table.js";

/** Every member, each confirmed and in service. */
export interface Members<Member> {
  readonly membership: Membership;
  readonly all: readonly Member[];
  /** Says whether the member took the records, at exactly `membership`. */
  readonly merge: (member: Member, records: SequenceRecord[]) => Promise<boolean>;
  readonly read: (member: Member, name: string) => Promise<SequenceRecord | undefined>;
}

/** While an offset is lost, the ceiling is the only bound on what its node gave out, and must stay. */
export function needsLowering(record: SequenceRecord, { step, lost }: Membership): boolean {
  if (isPaused(record)) return true;
  const { serving, definition } = record;
  if (!serving || lost.length > 0 || !hasStrategy(definition)) return false;
  return strategyOf(definition).isCeilingFar?.(record, step) ?? false;
}

/** Returns the record as granted, or nothing if a member did not take part. It is safe to repeat. */
export async function lowerCeiling<Member>(
  record: SequenceRecord,
  { membership, all, merge, read }: Members<Member>,
): Promise<SequenceRecord | undefined> {
  const ceilingStage = (record.ceilingStage ?? 0) + (isPaused(record) ? 0 : 1);
  const paused: SequenceRecord = { ...record, ceilingStage, granted: 0n };
  for (const member of all) {
    if (!(await merge(member, [{ ...paused, marks: [] }]))) return undefined;
  }
  // No node can reserve now, so these marks cover all that the members gave out.
  let known = paused;
  for (const member of all) {
    const held = await read(member, record.definition.name);
    if (!held) return undefined;
    known = combine(known, held);
  }
  // If it is no longer at this stage, another has finished the lowering, and this is a plain raise.
  if (known.ceilingStage === ceilingStage) {
    const proposed = membership.lost.length > 0 ? known.proposed : 0n;
    known = { ...known, ceilingStage: ceilingStage + 1, proposed };
  }
  const grants = await proposeThenGrant([nextRaise(known, membership.step)], all, merge);
  return grants?.reduce(combine, known);
}
