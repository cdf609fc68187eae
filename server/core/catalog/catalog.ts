import { checkName } from "../../../client/common/limits.js";
import { JobLimiter } from "../job-limiter.js";
import type { Definition } from "../protocol/definition.js";
import { revisionOf, type SequenceRecord } from "../protocol/records.js";
import type { WaitLimit } from "../serving/wait-limit.js";
import { strategyOf } from "../strategies/table.js";
import type { AdvanceOptions } from "./advance.js";
import type { CreateOptions } from "./creation.js";
import type { Change } from "./revise.js";
import type { SequenceReader } from "./sequence-reader.js";
import type { SequenceWriter } from "./sequence-writer.js";

const ADMIN_CALLS_AT_ONCE = 2;
/** Each has a share of --max-waiting, as if it were one sequence. */
const [LOOKUPS, ADMIN] = ["(lookups)", "(admin)"];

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
  async get(name: string, field = "name", caller?: string): Promise<SequenceRecord> {
    checkName(name, field);
    return this.#waitLimit.admit(() => this.#reader.find(name), { sequence: LOOKUPS, caller });
  }

  list(after: string, limit: number): ReturnType<SequenceReader["list"]> {
    return this.#inTurn(() => this.#reader.list(after, limit));
  }

  /** `changedSince` names the settings that have changed, if it exists and was created as asked. */
  async create(
    definition: Definition,
    options: CreateOptions = {},
  ): ReturnType<SequenceWriter["create"]> {
    const result = await this.#inTurn(() => this.#writer.create(definition, options));
    if (!options.dryRun) this.#onChange(result.record);
    return result;
  }

  /** A closed sequence stays closed, unless `reopen` is given. */
  async advance(name: string, past: bigint, options: AdvanceOptions = {}): Promise<SequenceRecord> {
    await this.get(name);
    const record = await this.#inTurn(() => this.#writer.advance(name, past, options));
    if (!options.dryRun) this.#onChange(record);
    return record;
  }

  /** Opens a closed gapless sequence. It is the operator's word that every scope has been advanced. */
  async reopen(name: string, options: { dryRun?: boolean } = {}): Promise<SequenceRecord> {
    await this.get(name);
    const record = await this.#inTurn(() => this.#writer.reopen(name, options));
    if (!options.dryRun) this.#onChange(record);
    return record;
  }

  /** Ends the hold on new names that a recovery with no survivor began. Says whether there was one. */
  allowNew(): Promise<boolean> {
    return this.#inTurn(() => this.#writer.allowNew());
  }

  /** `notes` say what the change does not do at once. */
  async update(
    name: string,
    change: Change & { dryRun?: boolean },
  ): Promise<{ record: SequenceRecord; changed: boolean; notes: string[] }> {
    await this.get(name);
    const { before, record } = await this.#inTurn(() => this.#writer.update(name, change));
    if (!change.dryRun) this.#onChange(record);
    const changed = revisionOf(record) > revisionOf(before);
    const notes = changed ? strategyOf(record.definition).notesOnUpdate?.(before, record) : [];
    return { record, changed, notes: notes ?? [] };
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#waitLimit.admit(() => this.#turns.run(work), { sequence: ADMIN });
  }
}
