import { type Block, lastOf } from "../../../../client/common/blocks/block.js";
import { MAX_ID } from "../../../../client/common/limits.js";
import type { Node, Refusal } from "../../protocol/node.js";
import { larger } from "../../protocol/records.js";
import type { QuorumContext } from "../../quorum/context.js";
import { type Panel, type Poll, Setback, type Voter } from "../../quorum/poll.js";
import { Voting } from "../../quorum/voting.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import type { OrderedDefinition } from "./definition.js";
import type { Bounds, Position } from "./position.js";

/** After this many rounds that no other server came between, it has the sequence to itself. */
const ALONE_AFTER = 8;

/** The values that one node has granted, or has nothing against. */
interface Span {
  readonly first: bigint;
  readonly last: bigint;
}

/** The longest run of values that enough of the answers share. Its count may be 0. */
function sharedValues({ answers, needed }: Poll<Span>): Block {
  let best = { first: 0n, step: 1n, count: 0 };
  for (const { first } of answers) {
    const lasts = answers.filter((span) => span.first <= first).map(({ last }) => last);
    const last = lasts.sort((a, b) => (a > b ? -1 : 1))[needed - 1];
    if (last !== undefined && last - first >= best.count)
      best = { first, step: 1n, count: Number(last - first) + 1 };
  }
  return best;
}

/** The statement of an ordered sequence's round, and what its answers mean. */
export class Grants {
  /** The offsets of the nodes whose marks were last seen beyond the clocks. */
  readonly ahead = new Set<number>();
  readonly #sequence: FollowedSequence<OrderedDefinition>;
  readonly #position: Position;
  readonly #voting: Voting;
  #rounds = 0;
  #roundsAlone = ALONE_AFTER;

  constructor(
    sequence: FollowedSequence<OrderedDefinition>,
    position: Position,
    context: QuorumContext,
  ) {
    this.#sequence = sequence;
    this.#position = position;
    this.#voting = new Voting(sequence.name, context);
  }

  /**
   * Asks every voter for the next `count` values, and gives those that a majority granted. While it has
   * the sequence to itself, it asks for exactly those above `bounds.above`. So a statement that comes
   * late, or after a copy of its round's mark, spends nothing.
   */
  async ask(panel: Panel, count: number, bounds: Bounds): Promise<Block | "overtaken"> {
    const exact = count > 0 && this.#roundsAlone >= ALONE_AFTER;
    const round = ++this.#rounds;
    let asked = { ...bounds, count, ...(exact && { limit: bounds.above + BigInt(count) }) };
    try {
      const poll = await this.#voting.write<Span>(panel, {
        statement: (node, voter) => this.#grant(node, voter, asked),
        ofOthers: (node) => this.#readMark(node, panel),
        isEnough: (soFar) => sharedValues(soFar).count === count,
        isWantedLate: () => round === this.#rounds && asked.above > bounds.above,
      });
      const won = sharedValues(poll);
      // A node that is reached only now is brought to the mark, and grants nothing.
      if (won.count > 0) asked = { ...bounds, above: lastOf(won), count: 0 };
      const followed = won.count === count && (count === 0 || won.first === bounds.above + 1n);
      if (count > 0) this.#roundsAlone = followed ? this.#roundsAlone + 1 : 0;
      // After a race, any node may be left below what was won.
      void poll.levelWhere(() => !followed);
      return won;
    } catch (error) {
      if (!(exact && error instanceof Setback && error.refusals.includes("exhausted"))) throw error;
      this.#roundsAlone = 0;
      return "overtaken";
    }
  }

  async #grant(
    node: Node,
    { membership, member, instance }: Voter,
    asked: Bounds & { readonly count: number },
  ): Promise<Span | Refusal<string>> {
    const reservation = this.#sequence.reservationAt(membership);
    const answer = await node.grantRound({ ...reservation, ...asked, instance });
    this.ahead.delete(member.offset);
    if ("highest" in answer && !this.#position.hear(answer.highest)) {
      this.ahead.add(member.offset);
      return { refused: "ahead" };
    }
    if ("refused" in answer) return answer;
    const last = answer.first + BigInt(asked.count - 1);
    this.#position.hear(last);
    return { ...answer, last };
  }

  /** A member that cannot vote has nothing against the values above its mark. */
  async #readMark(node: Node, { membership }: Panel): Promise<Span | Refusal<string>> {
    const definition = this.#sequence.created;
    const nothing = { reserverId: "", slot: 0, mark: 0n, ceiling: 0n, floor: 0n };
    const answer = await node.readWitness({ membership, definition, ...nothing });
    if ("refused" in answer) return answer;
    const mark = larger(answer.previous, answer.floor);
    return { first: this.#position.hear(mark) ? mark + 1n : 0n, last: MAX_ID };
  }
}
