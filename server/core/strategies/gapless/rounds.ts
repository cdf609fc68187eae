import { TicketdError } from "../../../../client/common/errors.js";
import type { Ballot, Proposal } from "../../protocol/ledger.js";
import { problem, ProblemError } from "../../protocol/problem.js";
import type { QuorumContext } from "../../quorum/context.js";
import type { Share } from "../../quorum/line.js";
import type { Panel } from "../../quorum/poll.js";
import { RoundLoop } from "../../quorum/round-loop.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import { isClosed, NEVER_OPENED } from "../majority.js";
import type { Acceptors } from "./acceptors.js";
import { Ballots } from "./ballots.js";
import { Conflict } from "./conflicts.js";
import type { GaplessDefinition } from "./definition.js";
import { type Circumstances, Draft } from "./draft.js";
import type { Asker } from "./numbers.js";
import type { ScopeView } from "./scope-view.js";
import { questionOf, type Request, type Result, type Results, type Task } from "./tasks.js";

/** A round must fit well within the second that a node gets for a statement. */
const ROUND_SIZE = { calls: 1000, scopes: 500 };

interface Motion {
  readonly proposal: Proposal;
  /** The tasks that it answers, once it is decided. */
  readonly results: ReadonlyMap<Task, Result>;
}

/** Paxos on one register for each scope. One round at a time serves all the scopes that wait. */
export class Rounds {
  /** The last closing that the sequence is known to have been opened after. */
  openedVersion = NEVER_OPENED;
  /** Since the server started: the rounds that decided something, and the keys that they numbered. */
  count = 0;
  issued = 0;
  /** Whether the ledger is known to be closed to the processes that would drop a date. */
  storesDates = false;
  readonly loop: RoundLoop<Task>;
  readonly #sequence: FollowedSequence<GaplessDefinition>;
  readonly #acceptors: Acceptors;
  readonly #context: QuorumContext;
  readonly #ballots: Ballots;
  readonly #onDecided: (proposal: Proposal) => void;

  constructor(
    sequence: FollowedSequence<GaplessDefinition>,
    acceptors: Acceptors,
    context: QuorumContext,
    onDecided: (proposal: Proposal) => void,
  ) {
    this.#onDecided = onDecided;
    this.#sequence = sequence;
    this.#acceptors = acceptors;
    this.#context = context;
    this.#ballots = new Ballots(context.runtime);
    this.loop = new RoundLoop(acceptors.quorum, context, {
      kind: "gapless",
      size: ROUND_SIZE,
      round: (panel, shares) => this.#round(panel, shares),
    });
  }

  /** A look finishes the last proposal of its scope, or records what a closing lost of it. */
  submit<R extends Request>(request: R, asker: Asker): Promise<Results[R["type"]]> {
    return new Promise((resolve, reject) => {
      const settle = (result: Result) =>
        result instanceof TicketdError ? reject(result) : resolve(result as Results[R["type"]]);
      this.loop.submit({ ...request, asker, sinceMs: this.#context.runtime.monotonicMs(), settle });
    });
  }

  failAssignments(error: TicketdError): void {
    this.loop.line.failAll(error, ({ type }) => type === "assign");
  }

  circumstances(): Circumstances {
    const { membership, time } = this.#context.cluster;
    return {
      definition: this.#sequence.current,
      nowMs: time.nowMs(),
      closed: membership !== undefined && isClosed(this, membership),
      storesDates: this.storesDates,
    };
  }

  /** A promise in no scope shows whether a round would succeed. */
  async #round(panel: Panel, shares: readonly Share<Task>[]): Promise<void> {
    const { runtime, reread } = this.#context;
    const { name } = this.#sequence;
    if (isClosed(this, panel.membership)) await reread(name);
    const closed = isClosed(this, panel.membership);
    if (closed) {
      this.failAssignments(new ProblemError(problem("scopes-closed", { sequence: name })));
      shares = this.loop.nextShares();
      if (shares.length === 0 && !this.loop.met) return;
    }

    const startedMs = runtime.monotonicMs();
    const ballot = this.#ballots.next(panel.membership);
    const questions = shares.map(({ scope, calls }) => questionOf(scope, calls));
    const promised = await this.#acceptors.promise(panel, ballot, questions);
    for (const heard of promised.highestPromises) this.#ballots.hear(heard, startedMs);

    const now = { ...this.circumstances(), closed };
    const motions: Motion[] = [];
    for (const share of shares) {
      const view = promised.views.get(share.scope);
      try {
        const motion = view && this.#motionFor(share, view, ballot, now);
        if (motion) motions.push(motion);
      } catch (error) {
        if (!(error instanceof Conflict)) throw error;
        this.#failScope(share.scope, error);
      }
      if (!view) this.loop.pause(share.scope, startedMs);
    }
    if (motions.length === 0) return;

    const proposals = motions.map(({ proposal }) => proposal);
    const { decided, conflicts } = await this.#acceptors.accept(panel, ballot, proposals);
    for (const { proposal, results } of motions) {
      const conflict = conflicts.get(proposal.scope);
      if (decided.has(proposal.scope)) {
        this.#onDecided(proposal);
        this.#answer(results);
      } else if (conflict) this.#failScope(proposal.scope, conflict);
      else this.loop.pause(proposal.scope, startedMs);
    }
    this.loop.pace.note(startedMs, runtime.monotonicMs());
    if (decided.size > 0 && ++this.count % 1024 === 1) this.#context.onProgress(name);
  }

  /** What to propose in a scope. Nothing, if its tasks could be answered as it is. */
  #motionFor(
    { scope, calls }: Share<Task>,
    view: ScopeView,
    ballot: Ballot,
    now: Circumstances,
  ): Motion | undefined {
    const unfinished = view.unfinished();
    if (unfinished) {
      // Its caller may have had an answer. The tasks that write start over, with a new ballot.
      const looks = calls.filter(({ type }) => type === "look");
      const { batch, previous } = unfinished;
      const results = new Map(looks.map((look) => [look, view]));
      return { proposal: { scope, ballot, batch, previous }, results };
    }
    const draft = new Draft(view, now);
    const results = new Map(calls.map((task) => [task, resultOf(task, draft, view)]));
    // A voided proposal is replaced even by an empty batch, so that it is not left unsettled.
    if (draft.entries.length === 0 && !view.voided) {
      // The round that decided it may have heard no answer, or been of a server that is gone.
      if (view.last && view.last.settled === undefined) this.#onDecided(view.last);
      this.#answer(results);
      return undefined;
    }
    const batch = { index: view.lastIndex() + 1, entries: draft.entries };
    const previous = view.last?.batch.entries.length ? view.last.batch : undefined;
    return { proposal: { scope, ballot, batch, previous }, results };
  }

  #answer(results: Motion["results"]): void {
    for (const task of results.keys()) this.loop.line.remove(task);
    for (const [task, result] of results) {
      if (task.proposed && !(result instanceof TicketdError)) this.issued++;
      task.settle(result);
    }
  }

  #failScope(scope: string, conflict: Conflict): void {
    this.loop.line.failAll(conflict, (task) => task.scope === scope);
  }
}

function resultOf(task: Task, draft: Draft, view: ScopeView): Result {
  const caller = task.asker.name;
  if (task.type === "look") return view;
  if (task.type === "advance") return draft.advance(task, caller);
  if (task.type === "import") return draft.import(task, caller);
  const before = draft.entries.length;
  const entry = draft.assign(task, caller);
  task.proposed ||= draft.entries.length > before;
  return entry instanceof TicketdError ? entry : { ...entry, repeated: !task.proposed };
}
