import type { ActiveNode } from "../../cluster/cluster.js";
import type {
  LedgerRead,
  Question,
  Reports,
  Round,
  ScopeBallot,
  Stored,
} from "../../protocol/acceptor.js";
import { type Ballot, type Proposal, schemaNeededBy } from "../../protocol/ledger.js";
import type { Answer, Node } from "../../protocol/node.js";
import type { QuorumContext } from "../../quorum/context.js";
import type { Panel, Poll, Voter } from "../../quorum/poll.js";
import { Quorum } from "../../quorum/quorum.js";
import { Voting } from "../../quorum/voting.js";
import type { Log } from "../../runtime.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import { type Conflict, type From, refusedBy } from "./conflicts.js";
import type { GaplessDefinition } from "./definition.js";
import { areDecided, type ScopeView, viewsOf } from "./scope-view.js";

type Accepted = From<Stored & { outbid: readonly string[] }>;

/** The statements of a gapless sequence's rounds and reads, and what their answers mean. */
export class Acceptors {
  readonly quorum: Quorum;
  readonly #sequence: FollowedSequence<GaplessDefinition>;
  readonly #voting: Voting;
  readonly #log: Log;

  constructor(sequence: FollowedSequence<GaplessDefinition>, context: QuorumContext) {
    this.quorum = new Quorum(sequence.name, context);
    this.#sequence = sequence;
    this.#voting = new Voting(sequence.name, context);
    this.#log = context.log;
  }

  /** Gives a view of each scope in which the ballot was promised. */
  async promise(
    panel: Panel,
    ballot: Ballot,
    questions: readonly Question[],
  ): Promise<{ views: Map<string, ScopeView>; highestPromises: Ballot[] }> {
    const read = this.#read(panel);
    const view = (of: Poll<From<Reports>>) => viewsOf(of, read, (r) => r.promised <= ballot);
    const result = await this.#voting.write<From<Reports>>(panel, {
      statement: (node, voter) =>
        from(voter, node.promise({ ...this.#round(voter), ballot, questions })),
      ofOthers: (node, other) => from(other, node.readScopes({ ...read, questions })),
      isEnough: (soFar) => areDecided(view(soFar), questions.length),
    });
    const highestPromises = result.answers.map(({ highestPromise }) => highestPromise);
    return { views: view(result), highestPromises };
  }

  /**
   * Gives the scopes whose proposals are now decided, and those in which a node has a conflict.
   * `onOutbid` hears of each node that refuses any, however late.
   */
  async accept(
    panel: Panel,
    ballot: Ballot,
    proposals: readonly Proposal[],
    onOutbid: () => void,
  ): Promise<{ decided: Set<string>; conflicts: Map<string, Conflict> }> {
    const decidedBy = ({ answers, needed }: Poll<Accepted>) => {
      const refusals = answers.map(({ outbid }) => new Set(outbid));
      const votesFor = (scope: string) => refusals.filter((outbid) => !outbid.has(scope)).length;
      return new Set(proposals.map((p) => p.scope).filter((scope) => votesFor(scope) >= needed));
    };
    const needsSchema = schemaNeededBy(proposals.flatMap((p) => [p.batch, p.previous]));
    const result = await this.#voting.write<Accepted>(panel, {
      statement: (node, voter) =>
        from(voter, node.accept({ ...this.#round(voter), ballot, proposals, needsSchema })),
      isEnough: (soFar) => decidedBy(soFar).size === proposals.length,
      isWantedLate: () => true,
    });
    const decided = decidedBy(result);
    void result.levelWhere((answer) => {
      this.#logConflicts(answer);
      if (answer.outbid.length > 0) onOutbid();
      return answer.outbid.some((scope) => decided.has(scope));
    });
    return { decided, conflicts: this.#conflictsIn(result.answers) };
  }

  /** Has every node move these batches into its ledger. It ends when a majority has. */
  async settle(decided: readonly ScopeBallot[]): Promise<{ everywhere: Promise<void> }> {
    const result = await this.quorum.inTurn("gapless", (panel) =>
      this.#voting.write<From<Stored>>(panel, {
        statement: (node, voter) => from(voter, node.settle({ ...this.#round(voter), decided })),
        isWantedLate: () => true,
      }),
    );
    const everywhere = result.levelWhere((answer) => {
      this.#logConflicts(answer);
      return false;
    });
    return { everywhere };
  }

  /** As `promise`, with no write. A batch that a majority has settled is left to be read from their ledgers. */
  readViews(questions: readonly Question[]): Promise<Map<string, ScopeView>> {
    return this.quorum.inTurn("read", async (panel) => {
      const view = (of: Poll<From<Reports>>) => viewsOf(of, this.#read(panel), () => true);
      const result = await this.#readFrom(
        panel,
        (node, read) => node.readScopes({ ...read, questions, brief: true }),
        (soFar) => areDecided(view(soFar), questions.length),
      );
      return view(result);
    });
  }

  /** What a majority or more hold. */
  read<T extends object>(
    statement: (node: Node, read: LedgerRead) => Answer<T>,
  ): Promise<Poll<From<T>>> {
    return this.quorum.inTurn("read", (panel) => this.#readFrom(panel, statement));
  }

  #readFrom<T extends object>(
    panel: Panel,
    statement: (node: Node, read: LedgerRead) => Answer<T>,
    isEnough?: (poll: Poll<From<T>>) => boolean,
  ): Promise<Poll<From<T>>> {
    const read = this.#read(panel);
    return this.#voting.read<From<T>>(panel, {
      statement: (node, voter) =>
        from(voter, statement(node, { ...read, instance: voter.instance })),
      ofOthers: (node, other) => from(other, statement(node, read)),
      isEnough,
    });
  }

  #read({ membership }: Panel): LedgerRead {
    return { membership, definition: this.#sequence.created };
  }

  #round({ membership, instance }: Voter): Omit<Round, "ballot"> {
    return { ...this.#sequence.reservationAt(membership), instance };
  }

  #conflictsIn(answers: readonly From<Stored>[]): Map<string, Conflict> {
    const conflictIn = (scope: string) => {
      const nodes = answers.filter(({ conflicts }) => conflicts.includes(scope)).map((a) => a.node);
      return [scope, refusedBy(nodes, this.#sequence.name, scope)] as const;
    };
    return new Map(answers.flatMap(({ conflicts }) => conflicts).map(conflictIn));
  }

  /** The others may outvote this node, and then no caller would hear of it. */
  #logConflicts(answer: From<Stored>): void {
    const [first] = this.#conflictsIn([answer]).values();
    if (!first) return;
    this.#log.error({ sequence: this.#sequence.name }, first.message);
  }
}

async function from<T extends object>({ monitor }: ActiveNode, answer: Answer<T>): Answer<From<T>> {
  const given = await answer;
  return "refused" in given ? given : { ...given, node: monitor.endpoint.address };
}
