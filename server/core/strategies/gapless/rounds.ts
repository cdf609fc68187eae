import { TicketdError } from "../../../../client/common/errors.js";
import { type Ballot, isUnpromised, type Proposal } from "../../protocol/ledger.js";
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
import type { Circumstances } from "./draft.js";
import { type Motion, motionAfter, motionOn } from "./motions.js";
import type { Asker } from "./numbers.js";
import { Streak } from "./streak.js";
import { questionOf, type Request, type Result, type Results, type Task } from "./tasks.js";

/** A round must fit well within the second that a node gets for a statement. */
const ROUND_SIZE = { calls: 1000, scopes: 500 };

/** What a round puts to the nodes. */
interface Agenda {
  readonly ballot: Ballot;
  readonly motions: readonly Motion[];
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
  readonly #streak: Streak;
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
    this.#streak = new Streak(context.runtime);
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

  close(error: TicketdError): void {
    this.loop.close(error);
    this.#streak.close();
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
    const now = { ...this.circumstances(), closed };
    const { ballot, motions } =
      this.#withoutPromise(panel, shares, now) ?? (await this.#promise(panel, shares, now));
    const proposals = motions.flatMap(({ scope, proposes }) =>
      proposes ? { scope, ballot, ...proposes } : [],
    );
    if (proposals.length === 0) return;

    const { decided, conflicts } = await this.#acceptors.accept(panel, ballot, proposals, () =>
      this.#streak.break(),
    );
    const won = proposals.filter(({ scope }) => decided.has(scope));
    this.#streak.keep(panel, { ballot, batches: new Map(won.map((p) => [p.scope, p.batch])) });
    for (const proposal of won) this.#onDecided(proposal);
    for (const motion of motions) {
      const conflict = conflicts.get(motion.scope);
      if (decided.has(motion.scope)) this.#answer(motion);
      else if (conflict) this.#failScope(motion.scope, conflict);
      else this.loop.pause(motion.scope, startedMs);
    }
    // The next round may need a promise, so calls are admitted as if this one had had one.
    const nowMs = runtime.monotonicMs();
    this.loop.pace.note(startedMs - (isUnpromised(ballot) ? nowMs - startedMs : 0), nowMs);
    if (decided.size > 0 && ++this.count % 1024 === 1) this.#context.onProgress(name);
  }

  /** A round needs no promise if it only goes on where the last one ended. */
  #withoutPromise(
    panel: Panel,
    shares: readonly Share<Task>[],
    now: Circumstances,
  ): Agenda | undefined {
    const next = this.#streak.take(panel);
    // An older server would finish such a round's proposal without checking its keys.
    if (!next || !this.storesDates || shares.length === 0) return undefined;
    const motions = shares.map((share) => {
      const last = next.batches.get(share.scope);
      return last && motionAfter(last, share, now);
    });
    return motions.every((motion) => motion !== undefined)
      ? { ballot: next.ballot, motions }
      : undefined;
  }

  /** Answers the calls that need no new batch, and gives the other scopes' motions. */
  async #promise(
    panel: Panel,
    shares: readonly Share<Task>[],
    now: Circumstances,
  ): Promise<Agenda> {
    const startedMs = this.#context.runtime.monotonicMs();
    const ballot = this.#ballots.next(panel.membership);
    const questions = shares.map(({ scope, calls }) => questionOf(scope, calls));
    const { views, highestPromises } = await this.#acceptors.promise(panel, ballot, questions);
    for (const heard of highestPromises) this.#ballots.hear(heard, startedMs);

    const motions: Motion[] = [];
    for (const share of shares) {
      const view = views.get(share.scope);
      if (!view) {
        this.loop.pause(share.scope, startedMs);
        continue;
      }
      try {
        const motion = motionOn(view, share, now);
        if (motion.proposes) motions.push(motion);
        else if (!view.unfinished()) {
          // The round that decided it may have heard no answer, or been of a server that is gone.
          if (view.last && view.last.settled === undefined) this.#onDecided(view.last);
          this.#answer(motion);
        }
      } catch (error) {
        if (!(error instanceof Conflict)) throw error;
        this.#failScope(share.scope, error);
      }
    }
    return { ballot, motions };
  }

  #answer({ results }: Motion): void {
    for (const task of results.keys()) this.loop.line.remove(task);
    for (const [task, result] of results) {
      if (typeof result === "object" && "repeated" in result && !result.repeated) this.issued++;
      task.settle(result);
    }
  }

  #failScope(scope: string, conflict: Conflict): void {
    this.loop.line.failAll(conflict, (task) => task.scope === scope);
  }
}
