import {
  AdminServiceService as methods,
  type GetStatusResponse,
  type LeaseRangeResponse,
  type NumberAdvance,
  type ScopeHighest,
  type Sequence,
  type UpdateSequenceResponse,
} from "../../proto/index.js";
import { type CallOptions, callOptionsIn } from "../batching/pending-call.js";
import type { UnaryCalls } from "../batching/calls.js";
import { checkId, checkName, MAX_ID } from "../common/limits.js";
import type { Since } from "../common/reasons.js";
import {
  secretOf,
  type SequenceChanges,
  sequenceOf,
  type SequenceOptions,
  updateOf,
} from "./definition.js";
import {
  type LedgerChangeOptions,
  LedgerChanges,
  listScopes,
  type NumberToImport,
} from "./ledger-changes.js";

export interface ListOptions extends CallOptions {
  /** Lists retired sequences too. */
  includeRetired?: boolean;
}

interface JumpOptions extends CallOptions {
  /** Gives the answer or the refusal that the call would get, and changes nothing. */
  dryRun?: boolean;
  /** Needed for a jump that leaves under a tenth of the range. */
  confirmJump?: boolean;
}

export interface CreateOptions extends JumpOptions {
  /** Advances it past this in the same step. */
  past?: bigint;
  /** The key of the template's secret: 16, 24 or 32 bytes. Default: a random one. */
  secret?: Uint8Array;
}

export interface AdvanceOptions extends JumpOptions {
  /** Opens a closed sequence. It is the operator's word that nothing higher was given out. */
  reopen?: boolean;
}

const JUMP = ["dryRun", "confirmJump"];

/** The release that a request needs, if it has one of these fields. */
const since = (release: Since, ...fields: unknown[]) =>
  fields.some((one) => one !== undefined && one !== false) ? release : undefined;

/** The calls of `AdminService`. Each is safe to repeat, and fails over like any other. */
export class Admin {
  readonly #calls: UnaryCalls;

  /** Use `client.admin`. */
  constructor(calls: UnaryCalls) {
    this.#calls = calls;
  }

  /**
   * Succeeds too if the sequence exists with the same definition; `created` is then false, and
   * `changedSince` names the settings that have changed since.
   */
  async createSequence(
    definition: SequenceOptions,
    options?: CreateOptions,
  ): Promise<{ sequence: Sequence; created: boolean; changedSince?: string }> {
    const { past, secret, dryRun, confirmJump } = options ?? {};
    checkId(past ?? 0n, MAX_ID, "past");
    const response = await this.#calls.call(
      methods.createSequence,
      { sequence: sequenceOf(definition), past, secret: secretOf(secret), dryRun, confirmJump },
      callOptionsIn(options, "past", "secret", ...JUMP),
      since("0.4", definition.gapless?.zone) ??
        since("0.3", definition.gapless, definition.template, past, secret, dryRun),
    );
    return { ...response, sequence: response.sequence as Sequence };
  }

  async getSequence(name: string, options?: CallOptions): Promise<Sequence> {
    checkName(name, "name");
    return (await this.#calls.call(methods.getSequence, { name }, options)).sequence as Sequence;
  }

  /** The key of the secret in the sequence's template, if it has one. It needs admin rights. */
  async getSecret(name: string, options?: CallOptions): Promise<Uint8Array | undefined> {
    checkName(name, "name");
    const request = { name, includeSecret: true };
    return (await this.#calls.call(methods.getSequence, request, options, "0.3")).secret;
  }

  /** Every sequence, in name order. `options` hold for each page. */
  async listSequences(options?: ListOptions): Promise<Sequence[]> {
    const within = callOptionsIn(options, "includeRetired");
    const sequences: Sequence[] = [];
    let pageToken = "";
    do {
      const request = { pageSize: 1000, pageToken, includeRetired: options?.includeRetired };
      const page = await this.#calls.call(methods.listSequences, request, within);
      sequences.push(...page.sequences);
      pageToken = page.nextPageToken;
    } while (pageToken !== "");
    return sequences;
  }

  /** Servers drop lower IDs within 10 s. IDs that clients have cached are not recalled. */
  async advanceSequence(name: string, past: bigint, options?: AdvanceOptions): Promise<Sequence> {
    checkName(name, "name");
    checkId(past, MAX_ID, "past");
    const { reopen, dryRun, confirmJump } = options ?? {};
    const { sequence } = await this.#calls.call(
      methods.advanceSequence,
      { name, past, reopen, dryRun, confirmJump },
      callOptionsIn(options, "reopen", ...JUMP),
      since("0.3", reopen, dryRun),
    );
    return sequence as Sequence;
  }

  /**
   * Moves scopes of a gapless sequence past a number each. A bad row is named before anything changes.
   * A long list takes several requests, and `options` hold for each.
   */
  async advanceNumbers(
    name: string,
    rows: readonly NumberAdvance[],
    options?: LedgerChangeOptions,
  ): Promise<{ sequence: Sequence; advanced: number }> {
    const { sequence, count } = await new LedgerChanges(this.#calls, name, options).advance(rows);
    return { sequence, advanced: count };
  }

  /**
   * Records numbers that were given elsewhere, in any order, so that `assign` gives their keys those
   * numbers. It checks as `advanceNumbers` does. If it is cut short, the same call finishes it.
   */
  async importNumbers(
    name: string,
    entries: readonly NumberToImport[],
    options?: LedgerChangeOptions,
  ): Promise<{ sequence: Sequence; imported: number }> {
    const { sequence, count } = await new LedgerChanges(this.#calls, name, options).import(entries);
    return { sequence, imported: count };
  }

  /** The highest number of each scope and period of a gapless sequence. `options` hold for each page. */
  listScopes(name: string, options?: CallOptions): AsyncGenerator<ScopeHighest, void> {
    return listScopes(this.#calls, name, options);
  }

  /**
   * One block of an auto-increment sequence, which nobody else gets. Each call gives a new one, of
   * 100 million IDs by default, or as many as a node grants.
   */
  async leaseRange(
    name: string,
    count?: bigint,
    options?: CallOptions,
  ): Promise<LeaseRangeResponse> {
    checkName(name, "name");
    checkId(count ?? 1n, MAX_ID, "count");
    return await this.#calls.call(methods.leaseRange, { name, count }, options);
  }

  /** Changes settings, or retires a sequence. It needs every node. Servers follow within 10 s. */
  async updateSequence(
    name: string,
    changes: SequenceChanges,
    options?: CallOptions,
  ): Promise<UpdateSequenceResponse & { sequence: Sequence }> {
    const response = await this.#calls.call(
      methods.updateSequence,
      updateOf(name, changes),
      options,
      since("0.3", changes.template, changes.secret, changes.dryRun),
    );
    return { ...response, sequence: response.sequence as Sequence };
  }

  /** Ends the hold on new names that a recovery with no survivor begins. */
  allowNewSequences(options?: CallOptions): Promise<{ changed: boolean }> {
    return this.#calls.call(methods.allowNewSequences, {}, options);
  }

  /** What one of the servers knows. To choose which, make a client for it alone. */
  getStatus(options?: CallOptions): Promise<GetStatusResponse> {
    return this.#calls.call(methods.getStatus, {}, options);
  }
}
