// The fullest scope of the present period: a fact of the nodes, which keep one row for each period.
import { periodAt } from "../../../../client/common/calendar.js";
import type { Definition } from "../../protocol/definition.js";
import { type Place, placeOf } from "../../protocol/ledger.js";
import type { NodeLink } from "../../protocol/node.js";
import type { SequenceRecord } from "../../protocol/records.js";

export function presentPeriod({ dated }: Definition, nowMs: number): string {
  return dated ? periodAt(dated, nowMs).firstDay : "";
}

/** Gives each gapless record its `fullest` and `floor`, by one statement a node. A node that fails is left out. */
export async function withFullest(
  links: readonly NodeLink[],
  records: readonly SequenceRecord[],
  nowMs: number,
): Promise<SequenceRecord[]> {
  const periods = records.flatMap(({ definition }) => periodAsked(definition, nowMs));
  const ask = (link: NodeLink) =>
    link.read((node) => node.readFullest({ periods })).catch(() => undefined);
  const bySequence = new Map<string, Place>();
  for (const answer of periods.length > 0 ? await Promise.all(links.map(ask)) : []) {
    for (const place of answer && "fullest" in answer ? answer.fullest : []) {
      if (place.number > (bySequence.get(place.sequence)?.number ?? 0n))
        bySequence.set(place.sequence, placeOf(place));
    }
  }
  return records.map((record) => {
    const fullest = bySequence.get(record.definition.name);
    return fullest ? { ...record, fullest, floor: fullest.number } : record;
  });
}

function periodAsked(definition: Definition, nowMs: number) {
  if (definition.strategy !== "gapless") return [];
  try {
    return [{ sequence: definition.name, period: presentPeriod(definition, nowMs) }];
  } catch {
    // Its zone is unknown here, which its verdict tells. It stops no other.
    return [];
  }
}
