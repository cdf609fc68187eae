import {
  AdminServiceService as methods,
  type AutoIncrementOptions,
  type GetStatusResponse,
  Sequence,
  type SnowflakeOptions,
} from "../proto/index.js";
import type { CallOptions } from "./batching/call.js";
import { checkId, checkName, MAX_ID } from "./common/limits.js";
import type { UnaryCalls } from "./grpc/unary.js";

/** A name and one strategy. `{}` takes that strategy's defaults. */
export type SequenceOptions = { name: string } & (
  | { snowflake: Partial<SnowflakeOptions>; autoIncrement?: undefined }
  | { autoIncrement: AutoIncrementOptions; snowflake?: undefined }
);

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
    checkName(definition.name, "name");
    for (const field of ["start", "max"] as const) {
      checkId(definition.autoIncrement?.[field] ?? 0n, MAX_ID, field);
    }
    const request = { sequence: Sequence.fromPartial(definition) };
    const { sequence, created } = await this.#calls.call(methods.createSequence, request, options);
    return { sequence: sequence as Sequence, created };
  }

  async getSequence(name: string, options?: CallOptions): Promise<Sequence> {
    checkName(name, "name");
    return (await this.#calls.call(methods.getSequence, { name }, options)).sequence as Sequence;
  }

  /** Every sequence, in name order. `options` hold for each page. */
  async listSequences(options?: CallOptions): Promise<Sequence[]> {
    const sequences: Sequence[] = [];
    let pageToken = "";
    do {
      const request = { pageSize: 1000, pageToken };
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

  /** What one of the servers knows. To choose which, make a client for it alone. */
  getStatus(options?: CallOptions): Promise<GetStatusResponse> {
    return this.#calls.call(methods.getStatus, {}, options);
  }
}
