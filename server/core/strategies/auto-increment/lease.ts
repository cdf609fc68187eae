import type { Block } from "../../../../client/common/blocks/block.js";
import { TicketdError } from "../../../../client/common/errors.js";
import { type SequenceRecord, smaller } from "../../protocol/records.js";
import { refill } from "../../serving/refill.js";
import type { ServingContext } from "../../serving/sequence-issuer.js";
import { BlockReserve } from "./block-reserve.js";
import type { AutoIncrementDefinition } from "./definition.js";

/**
 * One block of up to `count` IDs, above every mark that the nodes show. It is the only reservation of
 * a reserve that is made for it, so it takes nothing from the server's callers.
 */
export async function leaseBlock(
  read: () => Promise<SequenceRecord>,
  count: bigint,
  context: ServingContext,
): Promise<Block> {
  if (count < 1n) throw new TicketdError("INVALID_COUNT", `count must be 1 or more; got ${count}`);
  const wanted = Number(smaller(count, BigInt(Number.MAX_SAFE_INTEGER)));
  const demand = () => ({ horizonMs: 0, waiting: wanted, first: 1 });
  const reserve = new BlockReserve(autoIncrementOf(await read()), context);
  const { sequence } = reserve;
  const reread = async () => {
    const record = await read();
    sequence.follow(record);
    reserve.follow(record);
  };
  // A block ends at the ceiling, and leases may be all that ever brings this sequence near it.
  await reserve.prepareAhead();
  for (;;) {
    if (sequence.retired) throw sequence.retiredError();
    const stops = context.cluster.stops.count();
    await refill(reserve, demand, { ...context, reread });
    await reserve.prepareAhead();
    // Another image of the process may be answering with the same block.
    if (context.cluster.stops.count() !== stops) reserve.drop();
    const held = Number(reserve.status().autoIncrement?.reserved);
    // With none held, it throws if the sequence is exhausted.
    const taken = reserve.take(Math.max(1, Math.min(wanted, held)));
    if (Array.isArray(taken)) return taken[0] as Block;
  }
}

function autoIncrementOf(record: SequenceRecord): SequenceRecord<AutoIncrementDefinition> {
  const { name, strategy } = record.definition;
  if (strategy === "auto-increment") return record as SequenceRecord<AutoIncrementDefinition>;
  throw new TicketdError(
    "WRONG_STRATEGY",
    `sequence "${name}" has the strategy ${strategy}, and only an auto-increment one leases ranges`,
  );
}
