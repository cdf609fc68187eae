import { isDeepStrictEqual } from "node:util";
import { isInLine, middleClockMs } from "../protocol/clock.js";
import { isSameIdentity } from "../protocol/definition.js";
import { majorityOf, type Membership } from "../protocol/membership.js";
import { problem, type SequenceProblem } from "../protocol/problem.js";
import { combine, highestOf, type SequenceRecord } from "../protocol/records.js";
import type { Conditions } from "../protocol/verdict.js";
import { isBeyondClocks, withinClocks } from "../strategies/clock-marks.js";
import { withFullest } from "../strategies/gapless/fullest.js";
import { judge } from "../strategies/judge.js";
import { formatWorkers } from "../strategies/snowflake/workers.js";
import { formatDefinition, hasStrategy } from "../strategies/table.js";
import type { NodeSession } from "./sessions.js";
import { pagesOf } from "./transfer.js";

/** What one node holds of a sequence. */
interface Copy {
  readonly address: string;
  readonly offset: number;
  readonly own: SequenceRecord | undefined;
}

/** The verdict on every sequence, and where the nodes in service differ on one. */
export async function judgeSequences(
  nodes: readonly NodeSession[],
  membership: Membership,
  writers: readonly NodeSession[],
): Promise<SequenceProblem[]> {
  const conditions = conditionsOf(nodes, membership, writers);
  const links = nodes.map(({ link }) => link);
  const problems: SequenceProblem[] = [];
  for await (const { known, heldBy } of pagesOf(nodes)) {
    for (const record of await withFullest(links, known, conditions.nowMs)) {
      const copies = nodes.map((node) => ({
        address: node.address,
        offset: node.offsetIn(membership) ?? 0,
        own: heldBy(node, record),
      }));
      if (copies.every(({ own }) => own?.settings?.retired)) continue;
      problems.push(...copies.flatMap((copy) => differenceOf(copy, record) ?? []));
      if (record.serving) problems.push(...judgeCopies(record, copies, conditions));
    }
  }
  return problems;
}

/** A node with a mark beyond the clocks grants nothing, and the sequence goes on without it. */
function judgeCopies(
  { definition: { name: sequence }, fullest, floor }: SequenceRecord,
  copies: readonly Copy[],
  conditions: Conditions,
): SequenceProblem[] {
  const { nowMs, granting, membership } = conditions;
  const held = copies.flatMap(({ own }) => (own ? withinClocks(own, nowMs) : []));
  const record = { ...held.reduce(combine), ...(fullest && { fullest, floor }) };
  const ahead = copies.flatMap(({ own, offset }) =>
    own && isBeyondClocks(own, nowMs) ? { sequence, offset, mark: highestOf(own) } : [],
  );
  const offsets = ahead.map(({ offset }) => offset);
  const able = granting.filter(({ offset }) => !offsets.includes(offset));
  const met =
    ahead.length > 0 && able.length < majorityOf(membership)
      ? problem("majority-beyond-clocks", { sequence, offsets })
      : undefined;
  const text = record.settings?.text;
  return [
    ...judge(record, conditions, met).problems,
    ...(met ? [] : ahead.map((figures) => problem("mark-beyond-clocks", figures))),
    ...(text?.pending
      ? [problem("template-unfinished", { sequence, template: text.template })]
      : []),
  ];
}

function conditionsOf(
  nodes: readonly NodeSession[],
  membership: Membership,
  writers: readonly NodeSession[],
): Conditions {
  const clocksMs = nodes.map(({ state }) => state.clockMs);
  const nowMs = middleClockMs(clocksMs, "earlier");
  const writerOf = (member: { nodeId: string }) =>
    writers.find((node) => node.nodeId === member.nodeId);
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
  { own, ...node }: Copy,
  { definition, settings }: SequenceRecord,
): SequenceProblem | undefined {
  const about = { ...node, sequence: definition.name };
  if (!own?.serving) {
    const flags = hasStrategy(definition) ? formatDefinition(definition) : "...";
    return problem("creation-unfinished", { ...about, flags });
  }
  if (!isSameIdentity(own.definition, definition)) return problem("definition-differs", about);
  if (isDeepStrictEqual(own.settings, settings)) return undefined;
  return problem("update-unfinished", { ...about, command: repeatOf(definition.name, settings) });
}

/** A change that changes nothing still takes the latest settings to every node. */
function repeatOf(name: string, settings: SequenceRecord["settings"]): string {
  const { retired, max, headroom, workers } = settings ?? {};
  const flag =
    (max && `--max ${max}`) ??
    (headroom && `--headroom ${headroom}`) ??
    (workers && `--workers ${formatWorkers(workers)}`);
  if (retired) return `retire ${name}`;
  return flag ? `update ${name} ${flag}` : `retire ${name} --undo`;
}
