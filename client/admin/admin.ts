import {
  AdminServiceService as methods,
  type AutoIncrementOptions,
  DatingPeriod,
  type GetStatusResponse,
  type OrderedOptions,
  Sequence,
  type SnowflakeOptions,
  type UpdateSequenceRequest,
  type UpdateSequenceResponse,
} from "../../proto/index.js";
import type { CallOptions } from "../batching/pending-call.js";
import { TicketdError } from "../common/errors.js";
import { checkId, checkName, MAX_ID } from "../common/limits.js";
import type { UnaryCalls } from "../batching/unary-calls.js";

/** A name and one strategy. `{}` takes that strategy's defaults. */
export type SequenceOptions = { name: string } & (
  | { snowflake: Partial<SnowflakeOptions>; autoIncrement?: undefined; ordered?: undefined }
  | { autoIncrement: AutoIncrementOptions; snowflake?: undefined; ordered?: undefined }
  | { ordered: OrderedOptions; snowflake?: undefined; autoIncrement?: undefined }
);

/** `max`, `workers`, `headroom` and `retired`. What is left out stays as it is. */
export type SequenceChanges = Omit<UpdateSequenceRequest, "name">;

export interface ListOptions extends CallOptions {
  /** Lists retired sequences too. */
  includeRetired?: boolean;
}

/** The encoder would take a number that has lost digits, and throws its own error out of range. */
function checkIds(fields: { start?: bigint; max?: bigint; headroom?: bigint } = {}): void {
  for (const field of ["start", "max", "headroom"] as const) {
    checkId(fields[field] ?? 0n, MAX_ID, field);
  }
}

/** Refuses what would not reach the server as it was meant. The server judges the rest. */
function checkDefinition(definition: SequenceOptions): void {
  checkName(definition.name, "name");
  checkIds(definition.autoIncrement ?? definition.ordered);
  // A layout of the codec compiles here, and would lose its tick and its epoch for good.
  if (definition.snowflake && "tickMs" in definition.snowflake) {
    throw new TicketdError(
      "INVALID_DEFINITION",
      "a sequence takes `tick: { seconds: 0n, nanos: 10_000_000 }` and `epoch`, a Date, in place " +
        "of a layout's tickMs and epochMs",
    );
  }
  const dated = definition.ordered?.dated;
  if (dated && !(typeof dated.period === "number" && dated.period in DatingPeriod)) {
    throw new TicketdError(
      "INVALID_DEFINITION",
      "dated.period must be DatingPeriod.DATING_PERIOD_DAY, DATING_PERIOD_MONTH or DATING_PERIOD_YEAR",
    );
  }
}

/** The calls of `AdminService`. Each is safe to repeat, and fails over like any other. */
export class Admin {
  readonly #calls: UnaryCalls;

  /** Use `client.admin`. */
  constructor(calls: UnaryCalls) {
    this.#calls = calls;
  }

  /** Succeeds too if the sequence exists with the same definition; `created` is then false. */
  async createSequence(
    definition: SequenceOptions,
    options?: CallOptions,
  ): Promise<{ sequence: Sequence; created: boolean }> {
    checkDefinition(definition);
    const request = { sequence: Sequence.fromPartial(definition) };
    const { sequence, created } = await this.#calls.call(methods.createSequence, request, options);
    return { sequence: sequence as Sequence, created };
  }

  async getSequence(name: string, options?: CallOptions): Promise<Sequence> {
    checkName(name, "name");
    return (await this.#calls.call(methods.getSequence, { name }, options)).sequence as Sequence;
  }

  /** Every sequence, in name order. `options` hold for each page. */
  async listSequences(options?: ListOptions): Promise<Sequence[]> {
    const sequences: Sequence[] = [];
    let pageToken = "";
    do {
      const request = { pageSize: 1000, pageToken, includeRetired: options?.includeRetired };
      const page = await this.#calls.call(methods.listSequences, request, options);
      sequences.push(...page.sequences);
      pageToken = page.nextPageToken;
    } while (pageToken !== "");
    return sequences;
  }

  /** Servers drop lower IDs within 10 s. IDs that clients have cached are not recalled. */
  async advanceSequence(name: string, past: bigint, options?: CallOptions): Promise<Sequence> {
    checkName(name, "name");
    checkId(past, MAX_ID, "past");
    const { sequence } = await this.#calls.call(methods.advanceSequence, { name, past }, options);
    return sequence as Sequence;
  }

  /** Changes settings, or retires a sequence. It needs every node. Servers follow within 10 s. */
  async updateSequence(
    name: string,
    changes: SequenceChanges,
    options?: CallOptions,
  ): Promise<UpdateSequenceResponse & { sequence: Sequence }> {
    checkName(name, "name");
    checkIds(changes);
    const response = await this.#calls.call(methods.updateSequence, { ...changes, name }, options);
    return { ...response, sequence: response.sequence as Sequence };
  }

  /** What one of the servers knows. To choose which, make a client for it alone. */
  getStatus(options?: CallOptions): Promise<GetStatusResponse> {
    return this.#calls.call(methods.getStatus, {}, options);
  }
}
