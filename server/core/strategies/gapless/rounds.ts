import { TicketdError } from "../../../../client/common/errors.js";
import type { Question } from "../../protocol/acceptor.js";
import type { Ballot, Proposal } from "../../protocol/ledger.js";
import { problem, ProblemError, type SequenceProblem } from "../../protocol/problem.js";
import { larger } from "../../protocol/records.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import { asTicketdError, RECHECK_MS, type ServingContext } from "../../serving/sequence-issuer.js";
import { isClosed, NEVER_OPENED } from "../majority.js";
import type { Acceptors } from "./acceptors.js";
import { Ballots } from "./ballots.js";
import type { GaplessDefinition } from "./definition.js";
import { type Circumstances, numberTurn } from "./numbering.js";
import type { Advanced, Asker, Assigned } from "./numbers.js";
import type { Panel } from "./poll.js";
import type { ScopeView } from "./scope-view.js";
import {
  type Advance,
  type Assignment,
  questionOf,
  type Task,
  TaskQueue,
  type Turn,
  type Waiting,
} from "./tasks.js";

/** A scope that keeps losing races pauses for up to this many times the length of a round. */
const MAX_PAUSE_ROUNDS = 16;
const MAX_PAUSE_MS = 1000;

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
  /** What the last round failed with although a majority seemed well, until a later one succeeds. */
  met: SequenceProblem | undefined;
  readonly #sequence: FollowedSequence<GaplessDefinition>;
  readonly #acceptors: Acceptors;
  readonly #context: ServingContext;
  readonly #ballots: Ballots;
  readonly #queue = new TaskQueue();
  #running = false;
  #closed = false;
  #cancelRecheck: (() => void) | undefined;

  constructor(
    sequence: FollowedSequence<GaplessDefinition>,
    acceptors: Acceptors,
    context: ServingContext,
  ) {
    this.#sequence = sequence;
    this.#acceptors = acceptors;
    this.#context = context;
    this.#ballots = new Ballots(context.runtime);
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
    this.#queue.failAll(error, ["assign"]);
  }

  close(error: TicketdError): void {
    this.#closed = true;
    this.#cancelRecheck?.();
    this.#queue.failAll(error);
  }

  #submit<Result>(asker: Asker, taskOf: (waiting: Waiting<Result>) => Task): Promise<Result> {
    return new Promise((resolve, reject) => {
      const settle = (result: Result | TicketdError) =>
        result instanceof TicketdError ? reject(result) : resolve(result);
      this.#queue.add(taskOf({ asker, sinceMs: this.#context.runtime.monotonicMs(), settle }));
      void this.#run();
    });
  }

  async #run(): Promise<void> {
    if (this.#running) return;
    this.#running = true;
    this.#cancelRecheck?.();
    // The other tasks of the same call are to be in the same round.
    await Promise.resolve();
    try {
      while (this.#queue.hasTurn() || this.met) {
        await this.#acceptors.withPanel((panel) => this.#round(panel));
        this.met = undefined;
      }
    } catch (cause) {
      const seemedWell = cause instanceof ProblemError && this.#acceptors.panel();
      this.met = seemedWell ? cause.problem : undefined;
      this.#queue.failAll(asTicketdError(cause));
    }
    this.#running = false;
    if (!this.met || this.#closed) return;
    this.#cancelRecheck = this.#context.runtime.after(RECHECK_MS, () => void this.#run());
  }

  async #round(panel: Panel): Promise<void> {
    const { runtime, cluster, reread } = this.#context;
    const { name } = this.#sequence;
    if (isClosed(this, panel.membership)) await reread(name);
    const closed = isClosed(this, panel.membership);
    if (closed)
      this.#queue.failAll(new ProblemError(problem("scopes-closed", { sequence: name })), [
        "assign",
      ]);
    const startedMs = runtime.monotonicMs();
    const turns = this.#queue.nextTurns(startedMs);
    // A promise in no scope shows whether the trouble is over.
    if (turns.length === 0 && !this.met) return;

    const ballot = this.#ballots.next(panel.membership);
    const promised = await this.#acceptors.promise(panel, ballot, turns.map(questionOf));
    for (const heard of promised.highestPromises) this.#ballots.hear(heard, startedMs);

    const now = { definition: this.#sequence.current, nowMs: cluster.time.nowMs(), closed };
    const motions: Motion[] = [];
    for (const turn of turns) {
      const view = promised.views.get(turn.scope);
      const motion = view && this.#motionFor(turn, view, ballot, now);
      if (motion) motions.push(motion);
      if (!view) this.#pause(turn.scope, startedMs);
    }
    if (motions.length === 0) return;

    const proposals = motions.map(({ proposal }) => proposal);
    const decided = await this.#acceptors.accept(panel, ballot, proposals);
    for (const { proposal, onDecided } of motions) {
      if (decided.has(proposal.scope)) onDecided();
      else this.#pause(proposal.scope, startedMs);
    }
    if (decided.size > 0 && ++this.count % 1024 === 1) this.#context.onProgress(name);
  }

  /** What to propose in a scope. Nothing, if its tasks could be answered as it is. */
  #motionFor(turn: Turn, view: ScopeView, ballot: Ballot, now: Circumstances): Motion | undefined {
    const unfinished = view.unfinished();
    if (unfinished) {
      // Its caller may have had an answer. The tasks that write start over, with a new ballot.
      const looks = { ...turn, tasks: turn.tasks.filter(({ type }) => type === "look") };
      const onDecided = () => this.#finish(looks, numberTurn(looks, view, now).answer);
      return { proposal: { ...unfinished, ballot }, onDecided };
    }
    const { entries, answer } = numberTurn(turn, view, now);
    const onDecided = () => {
      for (const { number } of entries) this.highest = larger(this.highest, number);
      this.issued += entries.filter(({ kind }) => kind === "assigned").length;
      this.#finish(turn, answer);
    };
    if (entries.length === 0) {
      onDecided();
      return undefined;
    }
    const batch = { index: view.lastIndex() + 1, entries };
    return {
      proposal: { scope: turn.scope, ballot, batch, previous: view.last?.batch },
      onDecided,
    };
  }

  #finish({ tasks }: Turn, answer: () => void): void {
    for (const task of tasks) this.#queue.remove(task);
    answer();
  }

  /** Lets the server that won a race finish. Meanwhile the other scopes go on. */
  #pause(scope: string, roundStartedMs: number): void {
    const { runtime } = this.#context;
    const roundMs = Math.max(1, runtime.monotonicMs() - roundStartedMs);
    const rounds = Math.min(MAX_PAUSE_ROUNDS, 2 ** this.#queue.pause(scope));
    runtime.after(runtime.random() * Math.min(MAX_PAUSE_MS, rounds * roundMs), () => {
      this.#queue.resume(scope);
      void this.#run();
    });
  }
}
