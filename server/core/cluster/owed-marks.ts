import type { WitnessRequest } from "../protocol/node.js";
import { PAGE_SIZE } from "../protocol/pages.js";
import { blankRecord, combine, type SequenceRecord } from "../protocol/records.js";

/** Per sequence. Beyond this the lowest go, which for Snowflake are the windows longest past. */
const MAX_SLOTS = 64;

/** The marks that a node missed while it was skipped as a witness: one record a sequence. */
export class OwedMarks {
  readonly #records = new Map<string, SequenceRecord>();
  #delivering = false;

  add({ definition, slot, mark, ceiling }: WitnessRequest): void {
    const added = {
      ...blankRecord(definition),
      serving: true,
      proposed: ceiling,
      granted: ceiling,
      marks: [{ slot, mark }],
    };
    const record = combine(this.#records.get(definition.name) ?? added, added);
    const marks = record.marks.toSorted((a, b) => Number(b.mark - a.mark)).slice(0, MAX_SLOTS);
    this.#records.set(definition.name, { ...record, marks });
  }

  /** Sends pages until none is left or `send` returns false. */
  async deliver(send: (records: SequenceRecord[]) => Promise<boolean>): Promise<void> {
    if (this.#delivering) return;
    this.#delivering = true;
    while (this.#records.size > 0) {
      const page = [...this.#records.values()].slice(0, PAGE_SIZE);
      if (!(await send(page))) break;
      for (const record of page) {
        const { name } = record.definition;
        if (this.#records.get(name) === record) this.#records.delete(name);
      }
    }
    this.#delivering = false;
  }
}
