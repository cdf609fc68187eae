import assert from "node:assert/strict";
import { type Member, type Membership, memberWithId } from "../protocol/membership.js";
import { blankRecord, combine, type SequenceRecord } from "../protocol/records.js";
import { strategyOf } from "../strategies/table.js";
import { publish } from "./publish.js";
import type { CommandContext, NodeSession } from "./sessions.js";
import { finishCreations, gather, install, raiseCeilings } from "./transfer.js";

/** Makes a database a joining node under a new id. Whatever it was before, it stops being that. */
export async function enroll(
  node: NodeSession,
  membership: Membership,
  nodeId: string,
): Promise<{ nodeId: string; clockMs: number }> {
  await node.run((session) => session.migrate());
  await node.write((session) => session.enroll({ nodeId, membership }));
  await node.reread();
  return { nodeId, clockMs: node.state.clockMs };
}

export interface JoinPlan {
  /** Lists the joiners already. */
  readonly membership: Membership;
  /** The members that are in service. */
  readonly survivors: readonly NodeSession[];
  readonly joiners: readonly NodeSession[];
  /** Changes what the joiners are given. */
  readonly adjust?: (record: SequenceRecord) => SequenceRecord;
}

/**
 * Lists the joiners on every node, and only then copies the marks: from there on, no other node
 * reserves in their offsets, and none accepts a ceiling or a definition that they do not get.
 * Activation is the last write, so a join that is cut short has given out nothing.
 */
export async function join(plan: JoinPlan): Promise<SequenceRecord[]> {
  const { membership, survivors, joiners, adjust = (record: SequenceRecord) => record } = plan;
  const everyone = [...survivors, ...joiners];
  await publish(membership, everyone);
  const members = joiners.map((node) => {
    const member = memberWithId(membership, node.nodeId);
    assert(member, "a joiner is listed");
    return member;
  });
  const known = [...(await gather(everyone)).values()];
  const records = known.map((record) => members.reduce(skipLostIds, adjust(record)));
  await install(records, joiners, membership);
  const serving = records.filter((record) => record.serving);
  await raiseCeilings(serving, everyone, membership);
  await finishCreations(everyone, membership);
  for (const node of joiners) {
    await node.write((session) => session.setPhase({ membership, phase: "active" }));
  }
  return serving;
}

function skipLostIds(record: SequenceRecord, member: Member): SequenceRecord {
  const { definition } = record;
  const marks =
    member.replacesLost && strategyOf(definition).marksAfterLoss?.(record, member.offset);
  return marks ? combine(record, { ...blankRecord(definition), marks }) : record;
}

export function sayWorkersClosed({ say }: CommandContext): void {
  say(
    "The worker numbers of a lost offset stay closed for each Snowflake sequence's max-window " +
      "plus 10 s (5m10s by default), until the lost node's windows have ended.",
  );
}

export const NEW_URL_ADVICE =
  "Next: give every server the new list of URLs (edit its --db-file and send SIGHUP, or restart " +
  "it with the new --db), then run `ticketd check`.";
