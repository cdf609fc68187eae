import { isDeepStrictEqual } from "node:util";
import { isInLine } from "../protocol/clock.js";
import { isSameIdentity } from "../protocol/definition.js";
import { type Membership, memberWithId } from "../protocol/membership.js";
import { readTogether } from "../protocol/pages.js";
import { describeProblem, problem, type SequenceProblem } from "../protocol/problem.js";
import { combineAll, type SequenceRecord } from "../protocol/records.js";
import type { Conditions } from "../protocol/verdict.js";
import { judge } from "../strategies/judge.js";
import { formatDefinition, hasStrategy } from "../strategies/table.js";
import type { NodeSession } from "./sessions.js";

export async function checkSequences(
  nodes: readonly NodeSession[],
  membership: Membership,
): Promise<string[]> {
  return (await judgeSequences(nodes, membership)).map(describeProblem);
}

/** The verdict on every sequence, and where the nodes in service differ on one. */
export async function judgeSequences(
  nodes: readonly NodeSession[],
  membership: Membership,
  unwritable: readonly NodeSession[] = nodes.filter(({ state }) => state.readOnly),
): Promise<SequenceProblem[]> {
  const conditions = conditionsOf(nodes, membership, unwritable);
  const problems: SequenceProblem[] = [];
  const pages = readTogether(nodes, (node, query) => node.run((to) => to.readSequences(query)));
  for await (const lists of pages) {
    const held = lists.map(combineAll);
    for (const [name, record] of combineAll(lists.flat())) {
      if (held.every((records) => records.get(name)?.settings?.retired)) continue;
      for (const [at, node] of nodes.entries()) {
        const offset = memberWithId(membership, node.nodeId)?.offset ?? 0;
        const found = differenceOf(held[at]?.get(name), record, { address: node.address, offset });
        if (found) problems.push(found);
      }
      if (record.serving) problems.push(...judge(record, conditions).problems);
    }
  }
  return problems;
}

function conditionsOf(
  nodes: readonly NodeSession[],
  membership: Membership,
  unwritable: readonly NodeSession[],
): Conditions {
  const clocksMs = nodes.map(({ state }) => state.clockMs).sort((a, b) => a - b);
  // The middle one, so that one wrong clock does not count.
  const nowMs = clocksMs[Math.floor((clocksMs.length - 1) / 2)] ?? 0;
  const writerOf = (member: { nodeId: string }) =>
    nodes.find((node) => node.nodeId === member.nodeId && !unwritable.includes(node));
  return {
    membership,
    nowMs,
    granting: membership.members.filter((member) => writerOf(member)?.phase === "active"),
    missing: membership.members.filter((member) => !writerOf(member)).map(({ offset }) => offset),
    clocksInLine: clocksMs.filter((clockMs) => isInLine(nowMs - clockMs)).length,
    timeConfirmed: true,
    // The report has them already.
    causes: () => undefined,
  };
}

function differenceOf(
  own: SequenceRecord | undefined,
  { definition, settings }: SequenceRecord,
  node: { address: string; offset: number },
): SequenceProblem | undefined {
  const about = { ...node, sequence: definition.name };
  if (!own?.serving) {
    const flags = hasStrategy(definition) ? formatDefinition(definition) : "...";
    return problem("creation-unfinished", { ...about, flags });
  }
  if (!isSameIdentity(own.definition, definition)) return problem("definition-differs", about);
  return isDeepStrictEqual(own.settings, settings)
    ? undefined
    : problem("update-unfinished", about);
}
