import { quote, TicketdError } from "../../../../client/common/errors.js";
import { checkId, checkKey, checkScope, MAX_ID } from "../../../../client/common/limits.js";
import { JobLimiter } from "../../job-limiter.js";
import type { Question } from "../../protocol/acceptor.js";
import {
  DATES_SCHEMA,
  type Entry,
  type Place,
  placeOf,
  type Proposal,
} from "../../protocol/ledger.js";
import type { SequenceRecord } from "../../protocol/records.js";
import type { QuorumContext } from "../../quorum/context.js";
import { FollowedSequence } from "../../serving/followed-sequence.js";
import {
  asTicketdError,
  type IssuerStatus,
  type SequenceIssuer,
} from "../../serving/sequence-issuer.js";
import { callerLeft } from "../../serving/wait-limit.js";
import { openedVersionOf } from "../majority.js";
import { Acceptors } from "./acceptors.js";
import type { GaplessDefinition } from "./definition.js";
import { inPeriod } from "./draft.js";
import { presentPeriod } from "./fullest.js";
import type {
  AdvanceOptions,
  AdvanceRow,
  Asker,
  Assigned,
  AssignRequest,
  Change,
  FindQuery,
  Imported,
  ImportRow,
  ListQuery,
  Page,
} from "./numbers.js";
import { previewAdvances, previewImport, type Previewing } from "./previews.js";
import { LedgerReader } from "./reader.js";
import {
  checkAdvances,
  checkImports,
  checkPlace,
  periodOfDate,
  periodOfDocument,
} from "./requests.js";
import { Rounds } from "./rounds.js";
import { Settler } from "./settler.js";
import { Today } from "./today.js";

/** So that one sequence's reads leave turns to the others'. */
const READS_AT_ONCE = 2;
const MAX_FINISH_MS = 2000;
const SWEEPER: Asker = { name: "", cancelled: false };

/** Gives out the numbers of a gapless sequence on one server. Of idle scopes it keeps only its last round. */
export class GaplessIssuer implements SequenceIssuer {
  readonly sequence: FollowedSequence<GaplessDefinition>;
  lastUsedMs = -Infinity;
  readonly #context: QuorumContext;
  readonly #rounds: Rounds;
  readonly #settler: Settler;
  readonly #reader: LedgerReader;
  readonly #today: Today;
  readonly #reads = new JobLimiter(READS_AT_ONCE);
  /** Of the period that was present when it was noted. */
  #fullest: Place | undefined;

  constructor(record: SequenceRecord<GaplessDefinition>, context: QuorumContext) {
    this.sequence = new FollowedSequence(record);
    this.#context = context;
    const acceptors = new Acceptors(this.sequence, context);
    this.#rounds = new Rounds(this.sequence, acceptors, context, (p) => this.#onDecided(p));
    this.#settler = new Settler(acceptors, context.runtime);
    this.#reader = new LedgerReader(record.definition, acceptors, this.#rounds);
    this.#today = new Today(record.definition, acceptors.quorum, context);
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

  /** A result for each request, in order. */
  assign(requests: readonly AssignRequest[], asker: Asker): Promise<(Assigned | TicketdError)[]> {
    return this.#write(asker, async () => {
      const today = await this.#today.for(requests);
      const assignOne = async ({ scope, key, date }: AssignRequest) => {
        checkScope(scope);
        checkKey(key);
        const day = date
          ? { date, period: periodOfDocument(this.sequence.created, date) }
          : today();
        return this.#rounds.submit(
          { type: "assign", scope, key, ...day, dateGiven: !!date },
          asker,
        );
      };
      return Promise.all(requests.map((request) => assignOne(request).catch(asTicketdError)));
    });
  }

  /** Checks every row before it changes any. It is safe to repeat, and works while closed. */
  advance(rows: readonly AdvanceRow[], options: AdvanceOptions, asker: Asker): Promise<Change[]> {
    return this.#write(asker, async () => {
      const checked = checkAdvances(rows, this.sequence.current, await this.#today.for(rows));
      const changes = await previewAdvances(checked, this.#previewing(asker));
      if (!options.dryRun) await Promise.all(checked.map((row) => this.#rounds.submit(row, asker)));
      return changes;
    });
  }

  /** As `advance`, for up to 1,000 rows in any order. The first into a ledger of 0.3.0 needs every node. */
  import(rows: readonly ImportRow[], options: AdvanceOptions, asker: Asker): Promise<Imported> {
    return this.#write(asker, async () => {
      const previewing = this.#previewing(asker);
      const { definition, nowMs } = previewing.now;
      const { checked, refused } = checkImports(rows, definition, {
        atMs: nowMs,
        caller: asker.name,
      });
      const preview = await previewImport(checked, previewing);
      refused.push(...preview.refused);
      const isNew = preview.changes.some(({ imported }) => imported > 0);
      if (refused.length === 0 && !options.dryRun) {
        if (isNew && !this.#rounds.storesDates)
          await this.#context.requireSchema(definition.name, DATES_SCHEMA);
        const submit = (request: (typeof checked)[number]) =>
          this.#rounds.submit(request, asker).catch((cause: unknown) => {
            const error = asTicketdError(cause);
            if (error.reason !== "KEY_REUSED") throw error;
            refused.push({ row: request.row, error });
          });
        await Promise.all(checked.map(submit));
      }
      refused.sort((a, b) => a.row - b.row);
      return { changes: refused.length > 0 ? [] : preview.changes, refused };
    });
  }

  /** A number that was advanced past gives the entry of that advance. */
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
      const { number } = query;
      checkId(number, MAX_ID, "number");
      const period = await this.#periodOf(query);
      const entry = await this.#reader.entryAt({ scope, period, number }, asker);
      if (entry) return entry;
      throw this.#unknown(scope, `number ${number}${inPeriod(period)}`);
    });
  }

  last(query: { scope: string; date?: string }, asker: Asker): Promise<Entry> {
    return this.#read(asker, async () => {
      const { scope } = query;
      checkScope(scope);
      const period = await this.#periodOf(query);
      const entry = await this.#reader.lastEntry(scope, period, asker);
      if (entry) return entry;
      throw this.#unknown(scope, `number${inPeriod(period)}`);
    });
  }

  /** By scope, period and number. */
  list({ scope, date, after, limit, lastOnly }: ListQuery, asker: Asker): Promise<Page> {
    return this.#read(asker, () => {
      if (scope !== undefined) checkScope(scope);
      const period = periodOfDate(this.sequence.created, date);
      if (after) checkPlace(after, scope, period);
      after ??= { scope: scope ?? "", period: period ?? "", number: 0n };
      return this.#reader.page(scope, { period, after, limit, lastOnly }, asker);
    });
  }

  /** Settles what some server has left in these scopes. Says whether it did, which it does not while closed. */
  async settleAbandoned(scopes: readonly string[]): Promise<boolean> {
    // A second recovery may yet be shown a better backup, which it could not use after a round.
    if (this.#rounds.circumstances().closed) return false;
    const questions = scopes.map((scope) => ({ scope, keys: [], periods: [] }));
    const views = await this.#reader.look(questions, SWEEPER);
    const settle = async (question: Question) => {
      const { last, voided } = views.get(question.scope) ?? {};
      if (voided) await this.#rounds.submit({ type: "look", ...question }, SWEEPER);
      if (last) this.#settler.add(last);
    };
    await Promise.allSettled(questions.map(settle));
    await this.#settler.flush();
    // A node may be behind, or alone have a proposal, which the others must get before it can be finished.
    const { cluster } = this.#context;
    for (const monitor of cluster.monitors) cluster.noteMissed(monitor, this.sequence.name);
    return true;
  }

  follow(record: SequenceRecord): void {
    const rounds = this.#rounds;
    this.sequence.follow(record);
    rounds.openedVersion = Math.max(rounds.openedVersion, openedVersionOf(record));
    rounds.storesDates ||= (record.settings?.needsSchema ?? 0) >= DATES_SCHEMA;
    if (record.fullest) this.#noteNumbers([{ ...record.fullest, number: record.floor }]);
    if (this.sequence.retired) rounds.failAssignments(this.sequence.retiredError());
  }

  status(): IssuerStatus {
    const { count, issued, openedVersion, loop } = this.#rounds;
    const fullest = this.#noteNumbers([]);
    const highest = fullest?.number ?? 0n;
    return {
      issued,
      reservations: count,
      reserveSeconds: 0,
      highest,
      verdict: this.#context.judge(
        this.sequence.recordWith({ fullest, floor: highest, openedVersion }),
        loop.met,
      ),
      gapless: { highest, fullestScope: fullest?.scope },
    };
  }

  finish(): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.#context.runtime.after(MAX_FINISH_MS, resolve);
      void this.#settler.finish().then(cancel).then(resolve);
    });
  }

  close(error: TicketdError): void {
    this.#rounds.close(error);
    this.#settler.close();
  }

  #onDecided(proposal: Proposal): void {
    const { entries } = proposal.batch;
    this.#noteNumbers(entries);
    this.#settler.add(proposal);
    // The nodes know that a scope is full only once it is settled.
    if (entries.some(({ number }) => number >= this.sequence.current.max))
      void this.#settler.flush();
  }

  /** Gives the highest number that it knows of in the present period. */
  #noteNumbers(places: readonly Place[]): Place | undefined {
    const period = presentPeriod(this.sequence.created, this.#context.cluster.time.nowMs());
    let fullest = this.#fullest?.period === period ? this.#fullest : undefined;
    for (const place of places)
      if (place.period === period && place.number > (fullest?.number ?? 0n)) fullest = place;
    return (this.#fullest = fullest && placeOf(fullest));
  }

  #previewing(asker: Asker): Previewing {
    return { reader: this.#reader, now: this.#rounds.circumstances(), asker };
  }

  async #periodOf(query: { date?: string }): Promise<string> {
    return (
      periodOfDate(this.sequence.created, query.date) ?? (await this.#today.for([query]))().period
    );
  }

  #unknown(scope: string, what: string): TicketdError {
    const message = `scope ${quote(scope)} of sequence "${this.sequence.name}" has no ${what}`;
    return new TicketdError("UNKNOWN_NUMBER", message);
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
}
