import { periodAt } from "../../../../client/common/calendar.js";
import { quote, TicketdError } from "../../../../client/common/errors.js";
import { checkId, checkKey, checkScope, MAX_ID } from "../../../../client/common/limits.js";
import { JobLimiter } from "../../job-limiter.js";
import type { Entry } from "../../protocol/ledger.js";
import { ProblemError } from "../../protocol/problem.js";
import type { SequenceRecord } from "../../protocol/records.js";
import type { QuorumContext } from "../../quorum/context.js";
import { noMajority } from "../../quorum/quorum.js";
import { FollowedSequence } from "../../serving/followed-sequence.js";
import {
  asTicketdError,
  type IssuerStatus,
  type SequenceIssuer,
} from "../../serving/sequence-issuer.js";
import { callerLeft } from "../../serving/wait-limit.js";
import { checkPast, valuesLeft } from "../counting.js";
import { clockProblem, openedVersionOf } from "../majority.js";
import { Acceptors } from "./acceptors.js";
import type { GaplessDefinition } from "./definition.js";
import type {
  Advanced,
  AdvanceOptions,
  AdvanceRow,
  Asker,
  Assigned,
  AssignRequest,
  FindQuery,
  ListQuery,
  Numbers,
  Page,
} from "./numbers.js";
import { LedgerReader } from "./reader.js";
import { checkPlace, periodOfDate } from "./requests.js";
import { Rounds } from "./rounds.js";
import type { Advance } from "./tasks.js";

/** So that one sequence's reads leave turns to the others'. */
const READS_AT_ONCE = 2;

/** Gives out the numbers of a gapless sequence on one server. It keeps nothing of an idle scope. */
export class GaplessIssuer implements SequenceIssuer, Numbers {
  readonly sequence: FollowedSequence<GaplessDefinition>;
  lastUsedMs = -Infinity;
  readonly #context: QuorumContext;
  readonly #acceptors: Acceptors;
  readonly #rounds: Rounds;
  readonly #reader: LedgerReader;
  readonly #reads = new JobLimiter(READS_AT_ONCE);

  constructor(record: SequenceRecord<GaplessDefinition>, context: QuorumContext) {
    this.sequence = new FollowedSequence(record);
    this.#context = context;
    this.#acceptors = new Acceptors(this.sequence, context);
    this.#rounds = new Rounds(this.sequence, this.#acceptors, context);
    const { start } = record.definition;
    this.#reader = new LedgerReader(start, this.#acceptors, this.#rounds);
    this.follow(record);
  }

  draw(): never {
    const { name } = this.sequence;
    throw new TicketdError(
      "WRONG_STRATEGY",
      `sequence "${name}" is gapless, and gives a number only for a key. Use \`assign\`, as in ` +
        `\`ticketd number assign ${name} --key KEY\` or POST /v1/assign/${name}`,
    );
  }

  assign(requests: readonly AssignRequest[], asker: Asker): Promise<(Assigned | TicketdError)[]> {
    return this.#write(asker, async () => {
      const present = await this.#presentPeriodFor(requests);
      const assignOne = async ({ scope, key, date }: AssignRequest) => {
        checkScope(scope);
        checkKey(key);
        const given = periodOfDate(this.sequence.created, date);
        const period = given ?? present();
        return this.#rounds.assign({ scope, key, period, dateGiven: given !== undefined }, asker);
      };
      return Promise.all(requests.map((request) => assignOne(request).catch(asTicketdError)));
    });
  }

  advance(rows: readonly AdvanceRow[], options: AdvanceOptions, asker: Asker): Promise<Advanced[]> {
    return this.#write(asker, async () => {
      const present = await this.#presentPeriodFor(rows);
      const checked = rows.map(({ scope, past, date }, at) => {
        try {
          checkScope(scope);
          checkPast(this.sequence.current, past);
          return { scope, past, period: periodOfDate(this.sequence.created, date) ?? present() };
        } catch (cause) {
          const { reason, message } = asTicketdError(cause);
          throw new TicketdError(reason, `row ${at + 1}: ${message}`);
        }
      });
      if (!options.confirmJump) await this.#checkJumps(checked, asker);
      if (options.dryRun) return this.#reader.previewAdvances(checked, asker);
      return Promise.all(checked.map((row) => this.#rounds.advance(row, asker)));
    });
  }

  find(query: FindQuery, asker: Asker): Promise<Entry> {
    return this.#read(asker, async () => {
      const { scope } = query;
      checkScope(scope);
      if ("key" in query) {
        checkKey(query.key);
        const entry = await this.#reader.entryOfKey(scope, query.key, asker);
        if (entry) return entry;
        throw this.#unknown(scope, `number for key ${quote(query.key)}`);
      }
      const { number, date } = query;
      checkId(number, MAX_ID, "number");
      const present = await this.#presentPeriodFor([query]);
      const period = periodOfDate(this.sequence.created, date) ?? present();
      const entry = await this.#reader.entryAt({ scope, period, number }, asker);
      if (entry) return entry;
      throw this.#unknown(scope, `number ${number}`, period);
    });
  }

  last(query: { scope: string; date?: string }, asker: Asker): Promise<Entry> {
    return this.#read(asker, async () => {
      const { scope, date } = query;
      checkScope(scope);
      const present = await this.#presentPeriodFor([query]);
      const period = periodOfDate(this.sequence.created, date) ?? present();
      const entry = await this.#reader.lastEntry(scope, period, asker);
      if (entry) return entry;
      throw this.#unknown(scope, "number", period);
    });
  }

  list({ scope, date, after, limit }: ListQuery, asker: Asker): Promise<Page> {
    return this.#read(asker, () => {
      if (scope !== undefined) checkScope(scope);
      const period = periodOfDate(this.sequence.created, date);
      if (after) checkPlace(after, scope, period);
      after ??= { scope: scope ?? "", period: period ?? "", number: 0n };
      return this.#reader.page({ scope, period, after, limit }, asker);
    });
  }

  follow(record: SequenceRecord): void {
    this.sequence.follow(record);
    this.#rounds.openedVersion = Math.max(this.#rounds.openedVersion, openedVersionOf(record));
    if (this.sequence.retired) this.#rounds.failAssignments(this.sequence.retiredError());
  }

  status(): IssuerStatus {
    const { count, issued, highest, openedVersion, loop } = this.#rounds;
    const record = this.sequence.recordWith({ floor: highest, openedVersion });
    return {
      issued,
      reservations: count,
      reserveSeconds: 0,
      highest,
      verdict: this.#context.judge(record, loop.met),
      gapless: { highest },
    };
  }

  close(error: TicketdError): void {
    this.#rounds.loop.close(error);
  }

  #unknown(scope: string, what: string, period = ""): TicketdError {
    return new TicketdError(
      "UNKNOWN_NUMBER",
      `scope ${quote(scope)} of sequence "${this.sequence.name}" has no ${what}` +
        (period && ` in the period that began on ${period}`),
    );
  }

  async #checkJumps(rows: readonly Advance[], asker: Asker): Promise<void> {
    const { current } = this.sequence;
    const far = rows.filter(({ past }) => valuesLeft(current, { nowMs: 0, highest: past }).warning);
    if (far.length === 0) return;
    const previews = await this.#reader.previewAdvances(far, asker);
    const jump = far[previews.findIndex(({ before, highest }) => highest > before)];
    if (!jump) return;
    throw new TicketdError(
      "INVALID_ARGUMENT",
      `row ${rows.indexOf(jump) + 1}: going past ${jump.past} leaves scope ${quote(jump.scope)} under a tenth ` +
        "of its range, and cannot be undone. If that is meant, add --yes, or set confirm_jump in the request",
    );
  }

  async #write<T>({ caller }: Asker, work: () => Promise<T>): Promise<T> {
    if (this.sequence.retired) throw this.sequence.retiredError();
    this.lastUsedMs = this.#context.runtime.monotonicMs();
    return this.#context.waitLimit.admit(work, { sequence: this.sequence.name, caller });
  }

  /** A sequence that is retired or closed can still be read. */
  #read<T>(asker: Asker, work: () => Promise<T>): Promise<T> {
    const unlessLeft = async () => {
      if (asker.cancelled) throw callerLeft();
      return work();
    };
    const shares = { sequence: this.sequence.name, caller: asker.caller };
    return this.#context.waitLimit.admit(() => this.#reads.run(unlessLeft), shares);
  }

  /** Gives a function, since wrong clocks fail only the requests that have no date. */
  async #presentPeriodFor(requests: readonly { date?: string }[]): Promise<() => string> {
    const { name: sequence, dated } = this.sequence.created;
    if (!dated || requests.every(({ date }) => date)) return () => "";
    const { cluster, conditions } = this.#context;
    if (clockProblem(sequence, conditions())) await cluster.refresh();
    const unsure = clockProblem(sequence, conditions());
    if (!unsure) return () => periodAt(dated, cluster.time.nowMs()).firstDay;
    const hasMajority = this.#acceptors.quorum.panel({ writes: false });
    const error = new ProblemError(hasMajority ? unsure : noMajority(sequence, conditions()));
    return () => {
      throw error;
    };
  }
}
