import type { Sequence } from "../../proto/index.js";
import type { CallOptions } from "./pending-call.js";
import type { Block, DrawnBlocks } from "../common/blocks/block.js";
import { TicketdError } from "../common/errors.js";
import { performance } from "../common/real-time.js";
import type { StopCount } from "../failover/stop-count.js";

/** The look at the sequence needs a node, and the batch may not, so it gets only this share. */
const LOOKUP_SHARE_OF_TIMEOUT = 1 / 4;

interface BatchSource {
  draw(count: number, options: CallOptions): Promise<DrawnBlocks>;
  getSequence(options: CallOptions): Promise<Sequence>;
  readonly stops: StopCount;
}

/**
 * Draws more IDs than one request holds. A server refuses a request that cannot fit at no cost, but
 * the batch's earlier requests would be lost. So it begins with one ID, which shows what is left.
 */
export async function drawLargeBatch(
  source: BatchSource,
  count: number,
  { signal, timeoutMs }: CallOptions & { timeoutMs: number },
): Promise<DrawnBlocks> {
  const { stops } = source;
  stops.hold();
  try {
    for (;;) {
      const stopsBefore = stops.read();
      const deadlineMs = performance.now() + timeoutMs;
      const leftMs = () => Math.max(0, Math.ceil(deadlineMs - performance.now()));
      const opening = await source.draw(1, { signal, timeoutMs });
      const rangeMayBeSmall = opening.maxCached !== undefined || opening.ordered;
      if (rangeMayBeSmall) {
        const lookup = { signal, timeoutMs: leftMs() * LOOKUP_SHARE_OF_TIMEOUT };
        // Where it cannot be had, as through a proxy, the batch takes its chance.
        const sequence = await source.getSequence(lookup).catch(() => undefined);
        if (sequence) checkFit(sequence, opening.blocks[0] as Block, count);
      }
      const rest = await source.draw(count - 1, { signal, timeoutMs: leftMs() });
      // That one ID was held meanwhile, so a stop voids the batch.
      if (stops.read() !== stopsBefore) continue;
      return { ...rest, blocks: [...opening.blocks, ...rest.blocks] };
    }
  } finally {
    stops.release();
  }
}

function checkFit(
  { name, autoIncrement, ordered }: Sequence,
  { first, step }: Block,
  count: number,
) {
  const max = (autoIncrement ?? ordered)?.max;
  if (max === undefined) return;
  const left = (max - first) / step;
  if (left >= count - 1) return;
  throw new TicketdError(
    "SEQUENCE_EXHAUSTED",
    `sequence "${name}" has about ${left} IDs left, and the call asks for ${count}. Ask for fewer, ` +
      "or raise its maximum with `ticketd sequence update --max`",
  );
}
