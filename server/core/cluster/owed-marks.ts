import type { WitnessRequest } from "../protocol/node.js";
import { PAGE_SIZE } from "../protocol/pages.js";
import { blankRecord, combine, type SequenceRecord } from "../protocol/records.js";

/** Per sequence. Beyond this the lowest go, which for Snowflake are the windows longest past. */
const MAX_SLOTS = 64;

/** The marks that a node missed as a witness: one record a sequence. */
export class OwedMarks {
  readonly #records = new Map<string, SequenceRecord>();
  #delivering = false;

  get size(): number {
    return this.#records.size;
  }

  add({ definition, slot, mark, ceiling, floor }: WitnessRequest): void {
    const added = {
      ...blankRecord(definition),
      serving: true,
      proposed: ceiling,
      granted: ceiling,
      floor,
      marks: [{ slot, mark }],
    };
    const record = combine(this.#records.get(definition.name) ?? added, added);
    const marks = record.marks.toSorted((a, b) => Number(b.mark - a.mark)).slice(0, MAX_SLOTS);
    this.#records.set(definition.name, { ...record, marks });
  }

  /**
   * Sends pages until none is left or one is not taken. They start small and grow while they are
   * taken promptly, so that a slow node is never sent more than it can write in time.
   */
  async deliver(
    send: (records: SequenceRecord[]) => Promise<"prompt" | "late" | "not taken">,
  ): Promise<void> {
    if (this.#delivering) return;
    this.#delivering = true;
    for (let size = 1; this.#records.size > 0;) {
      const page = [...this.#records.values()].slice(0, size);
      const outcome = await send(page);
      if (outcome === "not taken") break;
      if (outcome === "prompt") size = Math.min(PAGE_SIZE, 2 * size);
      for (const record of page) {
        const { name } = record.definition;
        if (this.#records.get(name) === record) this.#records.delete(name);
      }
    }
    this.#delivering = false;
  }
}
