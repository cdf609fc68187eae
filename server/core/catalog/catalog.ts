import { checkName } from "../../../client/common/limits.js";
import { JobLimiter } from "../job-limiter.js";
import type { Definition } from "../protocol/definition.js";
import type { SequenceRecord } from "../protocol/records.js";
import type { WaitLimit } from "../serving/wait-limit.js";
import type { SequenceReader } from "./sequence-reader.js";
import type { SequenceWriter } from "./sequence-writer.js";

const ADMIN_CALLS_AT_ONCE = 2;

/** The admin calls on sequences. They take turns, so that they cannot crowd out reservations. */
export class Catalog {
  readonly #reader: SequenceReader;
  readonly #writer: SequenceWriter;
  readonly #waitLimit: WaitLimit;
  readonly #onChange: (record: SequenceRecord) => void;
  readonly #turns = new JobLimiter(ADMIN_CALLS_AT_ONCE);

  /** `onChange` hears of each change that was made through this server. */
  constructor(
    reader: SequenceReader,
    writer: SequenceWriter,
    waitLimit: WaitLimit,
    onChange: (record: SequenceRecord) => void,
  ) {
    this.#reader = reader;
    this.#writer = writer;
    this.#waitLimit = waitLimit;
    this.#onChange = onChange;
  }

  /** `field` is what the request calls the name. */
  async get(name: string, field = "name"): Promise<SequenceRecord> {
    checkName(name, field);
    return this.#waitLimit.admit(() => this.#reader.find(name));
  }

  list(after: string, limit: number): ReturnType<SequenceReader["list"]> {
    return this.#inTurn(() => this.#reader.list(after, limit));
  }

  create(definition: Definition): ReturnType<SequenceWriter["create"]> {
    return this.#inTurn(() => this.#writer.create(definition));
  }

  async advance(name: string, past: bigint): Promise<SequenceRecord> {
    const { definition } = await this.get(name);
    const record = await this.#inTurn(() => this.#writer.advance(definition, past));
    this.#onChange(record);
    return record;
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#waitLimit.admit(() => this.#turns.run(work));
  }
}
