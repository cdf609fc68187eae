import type { LedgerRead, Question, Reports, Round } from "../../protocol/acceptor.js";
import type { Ballot, Proposal } from "../../protocol/ledger.js";
import type { Answer, Node } from "../../protocol/node.js";
import type { QuorumContext } from "../../quorum/context.js";
import type { Panel, Poll, Voter } from "../../quorum/poll.js";
import { Quorum } from "../../quorum/quorum.js";
import { Voting } from "../../quorum/voting.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import type { GaplessDefinition } from "./definition.js";
import { isSettled, type ScopeView, viewsOf } from "./scope-view.js";

/** The statements of a gapless sequence's rounds and reads, and what their answers mean. */
export class Acceptors {
  readonly quorum: Quorum;
  readonly #sequence: FollowedSequence<GaplessDefinition>;
  readonly #voting: Voting;

  constructor(sequence: FollowedSequence<GaplessDefinition>, context: QuorumContext) {
    this.quorum = new Quorum(sequence.name, context);
    this.#sequence = sequence;
    this.#voting = new Voting(sequence.name, context);
  }

  /** Gives a view of each scope in which the ballot was promised. */
  async promise(
    panel: Panel,
    ballot: Ballot,
    questions: readonly Question[],
  ): Promise<{ views: Map<string, ScopeView>; highestPromises: Ballot[] }> {
    const view = (of: Poll<Reports>) => viewsOf(of, panel.membership, (r) => r.promised <= ballot);
    const result = await this.#voting.write<Reports>(panel, {
      statement: (node, voter) => node.promise({ ...this.#round(voter, ballot), questions }),
      ofOthers: (node) => node.readScopes({ ...this.#read(panel), questions }),
      isEnough: (soFar) => isSettled(view(soFar), questions.length),
    });
    const highestPromises = result.answers.map(({ highestPromise }) => highestPromise);
    return { views: view(result), highestPromises };
  }

  /** Gives the scopes whose proposals are now decided. */
  async accept(panel: Panel, ballot: Ballot, proposals: readonly Proposal[]): Promise<Set<string>> {
    const decidedBy = ({ answers, needed }: Poll<{ outbid: readonly string[] }>) => {
      const refusals = answers.map(({ outbid }) => new Set(outbid));
      const votesFor = (scope: string) => refusals.filter((outbid) => !outbid.has(scope)).length;
      return new Set(proposals.map((p) => p.scope).filter((scope) => votesFor(scope) >= needed));
    };
    const result = await this.#voting.write<{ outbid: readonly string[] }>(panel, {
      statement: (node, voter) => node.accept({ ...this.#round(voter, ballot), proposals }),
      isEnough: (soFar) => decidedBy(soFar).size === proposals.length,
      isWantedLate: () => true,
    });
    const decided = decidedBy(result);
    void result.levelWhere(({ outbid }) => outbid.some((scope) => decided.has(scope)));
    return decided;
  }

  /** As `promise`, with no write. */
  readViews(questions: readonly Question[]): Promise<Map<string, ScopeView>> {
    return this.quorum.inTurn("read", async (panel) => {
      const view = (of: Poll<Reports>) => viewsOf(of, panel.membership, () => true);
      const result = await this.#readFrom(
        panel,
        (node, read) => node.readScopes({ ...read, questions }),
        (soFar) => isSettled(view(soFar), questions.length),
      );
      return view(result);
    });
  }

  /** What a majority or more hold. */
  read<T extends object>(statement: (node: Node, read: LedgerRead) => Answer<T>): Promise<Poll<T>> {
    return this.quorum.inTurn("read", (panel) => this.#readFrom(panel, statement));
  }

  #readFrom<T extends object>(
    panel: Panel,
    statement: (node: Node, read: LedgerRead) => Answer<T>,
    isEnough?: (poll: Poll<T>) => boolean,
  ): Promise<Poll<T>> {
    const read = this.#read(panel);
    return this.#voting.read<T>(panel, {
      statement: (node, { instance }) => statement(node, { ...read, instance }),
      ofOthers: (node) => statement(node, read),
      isEnough,
    });
  }

  #read({ membership }: Panel): LedgerRead {
    return { membership, definition: this.#sequence.created };
  }

  #round({ membership, instance }: Voter, ballot: Ballot): Round {
    return { ...this.#sequence.reservationAt(membership), instance, ballot };
  }
}
