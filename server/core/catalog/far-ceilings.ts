import type { ActiveNode, Cluster } from "../cluster/cluster.js";
import { isConfirmed } from "../protocol/instance.js";
import { lowerCeiling, needsLowering } from "../strategies/lowering.js";
import type { SequenceReader } from "./sequence-reader.js";

/** Lowers the sequence's ceiling if it must be. False if that has to wait for a node. */
export async function lowerIfFar(
  cluster: Cluster,
  reader: SequenceReader,
  name: string,
): Promise<boolean> {
  const record = await reader.find(name).catch(() => undefined);
  const { membership } = cluster;
  if (!record || !membership) return false;
  if (!needsLowering(record, membership)) return true;
  // The sequence pauses, so it is begun only if every member can be expected to see it through.
  const all = cluster
    .inService()
    .filter(({ monitor: { state, writes } }) => state && isConfirmed(state) && !writes.failure);
  if (all.length < membership.members.length) return false;
  const lowered = await lowerCeiling<ActiveNode>(record, {
    membership,
    all,
    async merge({ monitor }, sequences) {
      const answer = await monitor.write((node) => node.merge({ membership, sequences }));
      return !("refused" in answer) && answer.conflicts.length === 0;
    },
    async read({ monitor }) {
      const answer = await monitor.read((node) =>
        node.readForLevelling({ names: [name], membership }),
      );
      return "records" in answer ? answer.records[0] : undefined;
    },
  });
  return lowered !== undefined;
}
