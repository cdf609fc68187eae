// What the strategies share whose every ID is granted by a majority of the seats.
import { majorityOf, type Membership, seatsOf } from "../protocol/membership.js";
import { problem, type SequenceProblem } from "../protocol/problem.js";
import type { SequenceRecord } from "../protocol/records.js";
import type { Conditions } from "../protocol/verdict.js";
import { noMajority } from "../quorum/quorum.js";

type Opening = Pick<SequenceRecord, "openedVersion" | "settings">;

/** Below every closing, and below there having been none. */
export const NEVER_OPENED = -1;

export function openedVersionOf({ openedVersion, settings }: Opening): number {
  return openedVersion ?? (settings?.startsClosed ? NEVER_OPENED : 0);
}

/** Whether it awaits `advance --reopen`, because a loss left nobody knowing its highest ID. */
export function isClosed(record: Opening, { orderedClosedVersion = 0 }: Membership): boolean {
  return openedVersionOf(record) < orderedClosedVersion;
}

/** Now's date may be used only while a majority of the nodes' clocks agree with it. */
export function clockProblem(
  sequence: string,
  { membership, clocksInLine, timeConfirmed, causes }: Conditions,
): SequenceProblem | undefined {
  if (timeConfirmed && clocksInLine >= majorityOf(membership)) return undefined;
  return problem("clocks-disagree", { sequence, causes: causes() });
}

export function majorityProblems(
  record: SequenceRecord,
  conditions: Conditions,
  perScope = false,
): SequenceProblem[] {
  const { membership, granting } = conditions;
  const sequence = record.definition.name;
  const [majority, seats] = [majorityOf(membership), seatsOf(membership)];
  const empty = seats - membership.members.length;
  return [
    isClosed(record, membership) && problem(perScope ? "scopes-closed" : "closed", { sequence }),
    granting.length < majority && noMajority(sequence, conditions),
    granting.length >= majority && record.definition.dated && clockProblem(sequence, conditions),
    empty > 0 && problem("seats-empty", { sequence, majority, seats, empty }),
  ].filter((found) => typeof found === "object");
}
