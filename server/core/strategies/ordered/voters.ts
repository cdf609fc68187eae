import type { ActiveNode } from "../../cluster/cluster.js";
import type { NodeMonitor } from "../../cluster/node-monitor.js";
import { readMark } from "../../cluster/witness.js";
import { majorityOf } from "../../protocol/membership.js";
import { larger } from "../../protocol/records.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import type { ServingContext } from "../../serving/sequence-issuer.js";
import type { OrderedDefinition } from "./definition.js";
import type { Bounds, Position } from "./position.js";
import { NewestOnly, type Tally, tally } from "./round.js";

/** Puts the rounds of one sequence to the nodes. */
export class Voters {
  readonly #sequence: FollowedSequence<OrderedDefinition>;
  readonly #position: Position;
  readonly #context: ServingContext;
  readonly #senders = new WeakMap<NodeMonitor, NewestOnly>();
  /** The instance that each node was before the marks were last read. */
  #readAs = new WeakMap<NodeMonitor, string>();

  constructor(
    sequence: FollowedSequence<OrderedDefinition>,
    position: Position,
    context: ServingContext,
  ) {
    this.#sequence = sequence;
    this.#position = position;
    this.#context = context;
  }

  /** The nodes to ask, if they are a majority. One that cannot write is asked only if it is needed. */
  available(): ActiveNode[] | undefined {
    const { cluster } = this.#context;
    const majority = cluster.membership ? majorityOf(cluster.membership) : Infinity;
    const active = cluster.activeNodes();
    const well = active.filter(({ monitor }) => monitor.writes.failure === undefined);
    return [well, active].find((nodes) => nodes.length >= majority);
  }

  /**
   * A node that restarted may have been rewound, and with one that was away it is a majority that has
   * forgotten. So the marks of all that answer are read before it is first asked.
   */
  needsReading(nodes: readonly ActiveNode[]): boolean {
    return nodes.some(({ monitor }) => this.#readAs.get(monitor) !== monitor.state?.instance);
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

  /** Asks every one of them at once for the next `count` values. */
  ask(nodes: readonly ActiveNode[], count: number, bounds: Bounds): Promise<Tally> {
    const { runtime } = this.#context;
    const votes = nodes.map(({ monitor, membership }) => {
      const instance = this.#readAs.get(monitor) ?? "";
      const request = { ...this.#sequence.reservationAt(membership), ...bounds, count, instance };
      const sender = this.#senders.get(monitor) ?? new NewestOnly(monitor.rounds);
      this.#senders.set(monitor, sender);
      return sender.send(async () => {
        const answer = await monitor.write((node) => node.grantRound(request));
        if ("highest" in answer) return this.#position.hear(answer.highest) ? "exhausted" : "clock";
        if (!("refused" in answer)) {
          this.#position.hear(answer.first + BigInt(count - 1));
          return answer.first;
        }
        // The rounds may be going on well without this node, and then nothing else would ask why.
        if (["restarted", "membership", "unfit"].includes(answer.refused)) void monitor.probe();
        return answer.refused;
      });
    });
    const majority = nodes[0] ? majorityOf(nodes[0].membership) : Infinity;
    return tally(votes, { count, majority, runtime });
  }
}
