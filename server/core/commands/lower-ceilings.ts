// A release that allowed any headroom may have put a ceiling so high that the loss of one node would
// end the sequence. It is lowered in the order opposite to a raise: first every node stops reserving,
// and only then is the bound on what they gave out replaced.
import { isConfirmed } from "../protocol/instance.js";
import { isSameMembership, type Membership } from "../protocol/membership.js";
import { combine, isPaused, type SequenceRecord } from "../protocol/records.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";
import type { CommandContext } from "./context.js";
import type { NodeSession } from "./sessions.js";
import { install, pagesOf, raiseCeilings, readNamed } from "./transfer.js";

/** Does nothing unless these are all the members, and all are sound. It is safe to repeat. */
export async function lowerCeilings(
  nodes: readonly NodeSession[],
  { say }: Pick<CommandContext, "say">,
): Promise<void> {
  for (const node of nodes) await node.reread();
  const sound = nodes.filter((n) => n.phase === "active" && !n.fenced && isConfirmed(n.state));
  const membership = sound[0]?.held;
  if (!membership) return;
  const agreed = sound.filter(({ held }) => held && isSameMembership(held, membership));
  const all = membership.members.flatMap(({ nodeId }) => agreed.filter((n) => n.nodeId === nodeId));
  if (!membership.members.every(({ nodeId }, at) => all[at]?.nodeId === nodeId)) return;
  for await (const { known } of pagesOf(all)) {
    for (const record of known.filter((one) => needsLowering(one, membership))) {
      const { name } = record.definition;
      const withAllHeld = async (base: SequenceRecord) =>
        (await readNamed(all, [name])).reduce(combine, base);
      const ceilingStage = (record.ceilingStage ?? 0) + (isPaused(record) ? 0 : 1);
      const paused: SequenceRecord = { ...record, ceilingStage, granted: 0n };
      await install([{ ...paused, marks: [] }], all, membership);
      // No node can reserve now, so these marks cover all that the members gave out.
      const held = await withAllHeld(paused);
      const proposed = membership.lost.length > 0 ? held.proposed : 0n;
      // If it is no longer at this stage, another has finished the lowering, and this is a plain raise.
      const isOurs = held.ceilingStage === ceilingStage;
      const next = isOurs ? { ...held, ceilingStage: ceilingStage + 1, proposed } : held;
      await raiseCeilings([next], all, membership);
      say(`Lowered the ceiling of sequence "${name}" to ${(await withAllHeld(record)).granted}.`);
    }
  }
}

/** While an offset is lost, the ceiling is the only bound on what its node gave out, and must stay. */
function needsLowering(record: SequenceRecord, { step, lost }: Membership): boolean {
  if (isPaused(record)) return true;
  const { serving, definition } = record;
  if (!serving || lost.length > 0 || !hasStrategy(definition)) return false;
  return strategyOf(definition).isCeilingFar?.(record, step) ?? false;
}
