import { larger, type SequenceRecord } from "./records.js";

export interface Raise {
  readonly record: SequenceRecord;
  /** 0 for a strategy that has none. */
  readonly ceiling: bigint;
}

/**
 * Raises ceilings in two rounds. Every member must have merged the proposal before any merges the
 * grant: then whichever nodes survive know a bound on what the others gave out. Creating a sequence
 * is the same two rounds, with the definition as what all must hold first. So is adding a template.
 *
 * `merge` says whether the member took the records. Returns the grants, or nothing if one did not.
 */
export async function proposeThenGrant<Member>(
  raises: readonly Raise[],
  members: readonly Member[],
  merge: (member: Member, records: SequenceRecord[]) => Promise<boolean>,
): Promise<SequenceRecord[] | undefined> {
  const grants = raises.map(({ record, ceiling }) => ({
    ...record,
    serving: true,
    proposed: larger(record.proposed, ceiling),
    granted: ceiling,
    ...withTextInUse(record),
    marks: [],
  }));
  const proposals = raises.map(({ record, ceiling }) => ({
    ...record,
    proposed: larger(record.proposed, ceiling),
    granted: 0n,
    // A new sequence has its floor before anyone can finish its creation.
    floor: record.serving ? 0n : record.floor,
    marks: [],
    // A closed sequence opens together with its floor, and never before.
    openedVersion: record.serving ? undefined : record.openedVersion,
  }));
  for (const round of [proposals, grants]) {
    for (const member of members) if (!(await merge(member, round))) return undefined;
  }
  return grants;
}

function withTextInUse({ settings }: SequenceRecord): Pick<SequenceRecord, "settings"> {
  if (!settings?.text?.pending) return {};
  const { template, secret } = settings.text;
  const text = { template, ...(secret && { secret }) };
  return { settings: { ...settings, revision: settings.revision + 1, text } };
}
