import { lastOf } from "../../../../client/common/blocks/block.js";
import type { ActiveNode } from "../../cluster/cluster.js";
import type { NodeMonitor } from "../../cluster/node-monitor.js";
import { readMark } from "../../cluster/witness.js";
import { isConfirmed } from "../../protocol/instance.js";
import { majorityOf } from "../../protocol/membership.js";
import { larger } from "../../protocol/records.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import type { ServingContext } from "../../serving/sequence-issuer.js";
import type { OrderedDefinition } from "./definition.js";
import { Pace } from "./pace.js";
import type { Bounds, Position } from "./position.js";
import { type Tally, tally, type Vote } from "./round.js";
import { Sender } from "./sender.js";

/** After this many rounds that no other server came between, it has the sequence to itself. */
const ALONE_AFTER = 8;

type Asked = Bounds & { readonly count: number };

/** Puts the rounds of one sequence to the nodes. */
export class Voters {
  readonly pace = new Pace();
  /** The offsets of the nodes whose marks were last seen beyond the clocks. */
  readonly ahead = new Set<number>();
  readonly #sequence: FollowedSequence<OrderedDefinition>;
  readonly #position: Position;
  readonly #context: ServingContext;
  readonly #senders = new WeakMap<NodeMonitor, Sender>();
  /** The instance that each node was before the marks were last read. */
  #readAs = new WeakMap<NodeMonitor, string>();
  /** The last round or probe got no majority. */
  #failed = false;
  #roundsAlone = ALONE_AFTER;

  constructor(
    sequence: FollowedSequence<OrderedDefinition>,
    position: Position,
    context: ServingContext,
  ) {
    this.#sequence = sequence;
    this.#position = position;
    this.#context = context;
  }

  /** The nodes to ask, if they are a majority. One whose last write failed is asked only if it is needed. */
  available(): ActiveNode[] | undefined {
    const { cluster } = this.#context;
    const majority = cluster.membership ? majorityOf(cluster.membership) : Infinity;
    const active = cluster.activeNodes().filter(({ monitor }) => !monitor.state?.readOnly);
    const well = active.filter(({ monitor }) => monitor.writes.failure === undefined);
    return [well, active].find((nodes) => nodes.length >= majority);
  }

  /** Whether it is in doubt that a round would be won, and before the first caller gives up. */
  needsProbe(nodes: readonly ActiveNode[], deadlineMs: number): boolean {
    const nowMs = this.#context.runtime.monotonicMs();
    return (
      this.#failed ||
      nodes.some(({ monitor }) => monitor.writes.failure !== undefined) ||
      (deadlineMs < nowMs + this.pace.expectedMs && !this.pace.isFresh(nowMs))
    );
  }

  /**
   * An unconfirmed node may have been rewound, and with one that was away it is a majority that has
   * forgotten. So the marks of all that answer are read before it is first asked.
   */
  needsReading(nodes: readonly ActiveNode[]): boolean {
    return nodes.some(({ monitor }) => this.#instanceToAsk(monitor) !== monitor.state?.instance);
  }

  #instanceToAsk(monitor: NodeMonitor): string {
    const { state } = monitor;
    return state && isConfirmed(state) ? state.instance : (this.#readAs.get(monitor) ?? "");
  }

  async readMarks(): Promise<void> {
    const { cluster } = this.#context;
    const { monitors } = cluster;
    const readAs = new WeakMap(monitors.map((monitor) => [monitor, monitor.state?.instance ?? ""]));
    const { membership } = cluster;
    if (!membership) return;
    // As a witness, so that every URL is asked, and none of another cluster is believed.
    const { created: definition } = this.#sequence;
    const request = {
      membership,
      definition,
      reserverId: "",
      slot: 0,
      mark: 0n,
      ceiling: 0n,
      floor: 0n,
    };
    const answers = await Promise.all(monitors.map((monitor) => readMark(monitor, request)));
    for (const answer of answers) {
      if (answer && "refused" in answer) return cluster.refresh();
      if (answer) this.#position.hear(larger(answer.previous, answer.floor));
    }
    this.#readAs = readAs;
  }

  /**
   * Asks every one of them at once for the next `count` values; for none, in a probe. While it has the
   * sequence to itself, it asks for exactly those above `bounds.above`. So a statement that comes late,
   * or after a copy of its round's mark, spends nothing. `overtaken`: another server has taken them.
   */
  async ask(
    nodes: readonly ActiveNode[],
    count: number,
    bounds: Bounds,
  ): Promise<Tally & { overtaken: boolean }> {
    const { runtime, cluster } = this.#context;
    const startedMs = runtime.monotonicMs();
    const exact = count > 0 && this.#roundsAlone >= ALONE_AFTER;
    const asked = { ...bounds, count, ...(exact && { limit: bounds.above + BigInt(count) }) };
    const round: { result?: Tally } = {};
    const votes = nodes.map(
      (node) =>
        new Promise<Vote>((resolve) => {
          const instance = this.#instanceToAsk(node.monitor);
          const send = async () => {
            const request = round.result ? catchingUp(bounds, round.result) : asked;
            if (request) resolve(await this.#put(node, { ...request, instance }));
          };
          this.#senderTo(node.monitor).send({ isAwaited: () => !round.result, send });
        }),
    );
    const majority = nodes[0] ? majorityOf(nodes[0].membership) : Infinity;
    const result = await tally(votes, { count, majority, runtime });
    round.result = result;
    const { granted, won } = result;
    const overtaken = exact && !granted && result.votes.includes("exhausted");
    this.#failed = !granted && !overtaken;
    if (granted) this.pace.note(startedMs, runtime.monotonicMs());
    const followed = won.count === count && (count === 0 || won.first === bounds.above + 1n);
    if (overtaken || (granted && count > 0))
      this.#roundsAlone = followed ? this.#roundsAlone + 1 : 0;
    // After a race, any node may be left below what was won.
    for (const monitor of cluster.monitors) {
      if (!followed || !nodes.some((node) => node.monitor === monitor))
        cluster.noteMissed(monitor, this.#sequence.name);
    }
    return { ...result, overtaken };
  }

  async #put(
    { monitor, member, membership }: ActiveNode,
    asked: Asked & { instance: string },
  ): Promise<Vote> {
    const request = { ...this.#sequence.reservationAt(membership), ...asked };
    const answer = await monitor.write((node) => node.grantRound(request));
    this.ahead.delete(member.offset);
    if ("highest" in answer) {
      if (this.#position.hear(answer.highest)) return "exhausted";
      this.ahead.add(member.offset);
      return "ahead";
    }
    if (!("refused" in answer)) {
      this.#position.hear(answer.first + BigInt(asked.count - 1));
      return answer.first;
    }
    this.#context.cluster.noteMissed(monitor, this.#sequence.name);
    // The rounds may be going on well without this node, and then nothing else would ask why.
    if (["restarted", "membership", "unfit"].includes(answer.refused)) void monitor.probe();
    return answer.refused;
  }

  #senderTo(monitor: NodeMonitor): Sender {
    const sender = this.#senders.get(monitor) ?? new Sender(monitor.rounds);
    this.#senders.set(monitor, sender);
    return sender;
  }
}

/** What a node is sent once the round is over: the mark that was won, if any, and no grant. */
function catchingUp(bounds: Bounds, { won }: Tally): Asked | undefined {
  return won.count > 0 ? { ...bounds, above: lastOf(won), count: 0 } : undefined;
}
