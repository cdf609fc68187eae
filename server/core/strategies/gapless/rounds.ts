import { TicketdError } from "../../../../client/common/errors.js";
import type { Question } from "../../protocol/acceptor.js";
import type { Ballot, Proposal } from "../../protocol/ledger.js";
import { problem, ProblemError } from "../../protocol/problem.js";
import { larger } from "../../protocol/records.js";
import type { QuorumContext } from "../../quorum/context.js";
import type { Share } from "../../quorum/line.js";
import type { Panel } from "../../quorum/poll.js";
import { RoundLoop } from "../../quorum/round-loop.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import { isClosed, NEVER_OPENED } from "../majority.js";
import type { Acceptors } from "./acceptors.js";
import { Ballots } from "./ballots.js";
import type { GaplessDefinition } from "./definition.js";
import { type Circumstances, numberShare } from "./numbering.js";
import type { Advanced, Asker, Assigned } from "./numbers.js";
import type { ScopeView } from "./scope-view.js";
import { type Advance, type Assignment, questionOf, type Task, type Waiting } from "./tasks.js";

/** A round must fit well within the second that a node gets for a statement. */
const ROUND_SIZE = { calls: 1000, scopes: 500 };

interface Motion {
  readonly proposal: Proposal;
  readonly onDecided: () => void;
}

/** Paxos on one register for each scope. One round at a time serves all the scopes that wait. */
export class Rounds {
  /** The last closing that the sequence is known to have been opened after. */
  openedVersion = NEVER_OPENED;
  /** Since the server started: the rounds that decided something, and the keys that they numbered. */
  count = 0;
  issued = 0;
  /** In any scope. */
  highest = 0n;
  readonly loop: RoundLoop<Task>;
  readonly #sequence: FollowedSequence<GaplessDefinition>;
  readonly #acceptors: Acceptors;
  readonly #context: QuorumContext;
  readonly #ballots: Ballots;

  constructor(
    sequence: FollowedSequence<GaplessDefinition>,
    acceptors: Acceptors,
    context: QuorumContext,
  ) {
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

  assign(assignment: Assignment, asker: Asker): Promise<Assigned> {
    return this.#submit(asker, (waiting) => ({ type: "assign", ...assignment, ...waiting }));
  }

  advance(advance: Advance, asker: Asker): Promise<Advanced> {
    return this.#submit(asker, (waiting) => ({ type: "advance", ...advance, ...waiting }));
  }

  /** Finishes the last proposal of a scope. */
  look(question: Question, asker: Asker): Promise<ScopeView> {
    return this.#submit(asker, (waiting) => ({ type: "look", ...question, ...waiting }));
  }

  failAssignments(error: TicketdError): void {
    this.loop.line.failAll(error, ({ type }) => type === "assign");
  }

  #submit<Result>(asker: Asker, taskOf: (waiting: Waiting<Result>) => Task): Promise<Result> {
    return new Promise((resolve, reject) => {
      const settle = (result: Result | TicketdError) =>
        result instanceof TicketdError ? reject(result) : resolve(result);
      this.loop.submit(taskOf({ asker, sinceMs: this.#context.runtime.monotonicMs(), settle }));
    });
  }

  /** A promise in no scope shows whether a round would succeed. */
  async #round(panel: Panel, shares: readonly Share<Task>[]): Promise<void> {
    const { runtime, cluster, reread } = this.#context;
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
    const promised = await this.#acceptors.promise(panel, ballot, shares.map(questionOf));
    for (const heard of promised.highestPromises) this.#ballots.hear(heard, startedMs);

    const now = { definition: this.#sequence.current, nowMs: cluster.time.nowMs(), closed };
    const motions: Motion[] = [];
    for (const share of shares) {
      const view = promised.views.get(share.scope);
      const motion = view && this.#motionFor(share, view, ballot, now);
      if (motion) motions.push(motion);
      if (!view) this.loop.pause(share.scope, startedMs);
    }
    if (motions.length === 0) return;

    const proposals = motions.map(({ proposal }) => proposal);
    const decided = await this.#acceptors.accept(panel, ballot, proposals);
    for (const { proposal, onDecided } of motions) {
      if (decided.has(proposal.scope)) onDecided();
      else this.loop.pause(proposal.scope, startedMs);
    }
    this.loop.pace.note(startedMs, runtime.monotonicMs());
    if (decided.size > 0 && ++this.count % 1024 === 1) this.#context.onProgress(name);
  }

  /** What to propose in a scope. Nothing, if its tasks could be answered as it is. */
  #motionFor(
    share: Share<Task>,
    view: ScopeView,
    ballot: Ballot,
    now: Circumstances,
  ): Motion | undefined {
    const unfinished = view.unfinished();
    if (unfinished) {
      // Its caller may have had an answer. The tasks that write start over, with a new ballot.
      const looks = { ...share, calls: share.calls.filter(({ type }) => type === "look") };
      const onDecided = () => this.#finish(looks, numberShare(looks, view, now).answer);
      return { proposal: { ...unfinished, ballot }, onDecided };
    }
    const { entries, answer } = numberShare(share, view, now);
    const onDecided = () => {
      for (const { number } of entries) this.highest = larger(this.highest, number);
      this.issued += entries.filter(({ kind }) => kind === "assigned").length;
      this.#finish(share, answer);
    };
    if (entries.length === 0) {
      onDecided();
      return undefined;
    }
    const batch = { index: view.lastIndex() + 1, entries };
    return {
      proposal: { scope: share.scope, ballot, batch, previous: view.last?.batch },
      onDecided,
    };
  }

  #finish({ calls }: Share<Task>, answer: () => void): void {
    for (const task of calls) this.loop.line.remove(task);
    answer();
  }
}
