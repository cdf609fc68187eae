import assert from "node:assert/strict";
import { describeSkew, isInLine } from "../protocol/clock.js";
import {
  isSameLineage,
  type Member,
  type Membership,
  memberWithId,
} from "../protocol/membership.js";
import { blankRecord, combine, type SequenceRecord } from "../protocol/records.js";
import type { Session } from "../protocol/session.js";
import { marksLacked } from "../standing/rewinds.js";
import { strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import type { NodeSession } from "./sessions.js";
import { copyRest, finishCreations, gather, install, publish, raiseCeilings } from "./transfer.js";

/** Makes a database a joining node under a new id. Whatever it was before, it stops being that. */
export async function enroll(
  node: NodeSession,
  request: Parameters<Session["enroll"]>[0],
): Promise<void> {
  await node.run((session) => session.migrate());
  await node.write((session) => session.enroll(request));
  await node.reread();
}

/**
 * A joiner's clock, for the time at which a lost offset's worker numbers were closed. One that is
 * behind would open them too soon, and one that is ahead would keep every later node's closed. So it
 * must agree with a survivor's, or with this machine's if there is none.
 */
export async function checkedClockMs(
  node: NodeSession,
  survivors: readonly NodeSession[],
  { runtime }: CommandContext,
): Promise<number> {
  const skews = await Promise.all(survivors.map((survivor) => survivor.skewMs(runtime)));
  const references = skews.length > 0 ? skews : [0];
  const own = await node.skewMs(runtime);
  if (references.some((reference) => isInLine(own - reference))) return node.state.clockMs;
  throw new Error(
    `the clock of ${node.address} is ${describeSkew(own - (references[0] ?? 0))} that of ` +
      `${survivors[0]?.address ?? "this machine"}. Correct the one that is wrong, and run the command again`,
  );
}

export interface JoinPlan {
  /** Lists the joiners already. */
  readonly membership: Membership;
  /** The members that are in service. */
  readonly survivors: readonly NodeSession[];
  readonly joiners: readonly NodeSession[];
  /** Further databases of the cluster, whose marks and sequences the joiners get too. */
  readonly former?: readonly NodeSession[];
  /** The membership under which the survivors' marks were granted. */
  readonly before: Membership;
  /** The databases that were its members. Without it, those are the survivors. */
  readonly seated?: readonly NodeSession[];
  /** Changes what the joiners are given. */
  readonly adjust?: (record: SequenceRecord) => SequenceRecord;
  /** Hears of each sequence that serves, as the joiners got it. */
  readonly onCopied?: (record: SequenceRecord) => void;
}

/**
 * Lists the joiners on every node, and only then copies the marks: from there on, no other node
 * reserves in their offsets, and none accepts a ceiling or a definition that they do not get.
 * Activation is the last write, so a join that is cut short has given out nothing.
 */
export async function join(plan: JoinPlan): Promise<void> {
  const { membership, before, survivors, joiners, former = [], seated = survivors } = plan;
  const everyone = [...survivors, ...joiners];
  if (isSameLineage(before, membership)) await publish(membership, everyone);
  else
    for (const node of joiners)
      await node.write((session) => session.changeLineage({ membership }));
  const members = joiners.map((node) => {
    const member = memberWithId(membership, node.nodeId);
    assert(member, "a joiner is listed");
    return member;
  });
  const sources = [...survivors, ...newestFirst([...former, ...joiners])];
  for await (const { known, heldBy } of gather(sources, before, seated)) {
    for (const node of joiners) {
      // A joiner's own database may be the one that holds a mark beyond the clocks.
      const names = known.flatMap((record) => {
        const own = heldBy(node, record);
        const isLeftOut = own?.definition.dated && marksLacked(own, record).length > 0;
        return isLeftOut ? own.definition.name : [];
      });
      if (names.length > 0) await node.write((session) => session.dropMarks({ membership, names }));
    }
    const records = known.map((one) => members.reduce(skipLostIds, plan.adjust?.(one) ?? one));
    await install(records, joiners, membership);
    await copyRest(records, { sources, targets: joiners }, membership);
    const serving = records.filter((record) => record.serving);
    await raiseCeilings(serving, everyone, membership);
    for (const record of serving) plan.onCopied?.(record);
  }
  await finishCreations(everyone, membership);
  for (const node of joiners) {
    await node.write((session) => session.setPhase({ membership, phase: "active" }));
  }
}

/** Where definitions differ, the database that heard of the latest membership is to be believed. */
function newestFirst(nodes: readonly NodeSession[]): NodeSession[] {
  return nodes.toSorted((a, b) => (b.held?.version ?? 0) - (a.held?.version ?? 0));
}

function skipLostIds(record: SequenceRecord, member: Member): SequenceRecord {
  const { definition } = record;
  const marks =
    member.replacesLost && strategyOf(definition).marksAfterLoss?.(record, member.offset);
  return marks ? combine(record, { ...blankRecord(definition), marks }) : record;
}

export const WORKERS_CLOSED =
  "The worker numbers of a lost offset stay closed for each Snowflake sequence's max-window " +
  "plus 10 s (5m10s by default), until the lost node's windows have ended.";

export const NEW_URL_ADVICE =
  "Next: give every server the new list of URLs (edit its --db-file and send SIGHUP, or restart " +
  "it with the new --db), then run `ticketd check`.";
