import type { ActiveNode } from "../cluster/cluster.js";
import type { NodeMonitor } from "../cluster/node-monitor.js";
import { CONFIRM_AFTER_MS } from "../protocol/instance.js";
import type { Node, Refusal } from "../protocol/node.js";
import type { QuorumContext } from "./context.js";
import { Lane, type Reply } from "./lane.js";
import { isPassing, type Panel, type Poll, poll, Setback, type Voter } from "./poll.js";

/** An older vote may be from a node that has since been rewound, levelled and confirmed without it. */
const MAX_POLL_MS = CONFIRM_AFTER_MS - 500;

export interface Vote<T> {
  /** What a voter is sent. It is to name the voter's instance. */
  readonly statement: (node: Node, voter: Voter) => Reply<T>;
  /** The same as a plain read, for a member that cannot vote but may remember what another forgot. */
  readonly ofOthers?: (node: Node, other: ActiveNode) => Reply<T>;
  /** Whether further answers could add nothing. */
  readonly isEnough?: (poll: Poll<T>) => boolean;
}

export interface Write<T> extends Vote<T> {
  /** Whether a node that is reached only after the vote is still sent it. By default it is not. */
  readonly isWantedLate?: () => boolean;
}

export interface Written<T> extends Poll<T> {
  /** Has levelling see to each node that was not asked, refused, or gave such an answer. Ends with the last reply. */
  readonly levelWhere: (lacks: (answer: T) => boolean) => Promise<void>;
}

/** Puts the statements of one sequence to a panel. Each method throws a `Setback` if too few answer. */
export class Voting {
  readonly #sequence: string;
  readonly #context: QuorumContext;

  constructor(sequence: string, context: QuorumContext) {
    this.#sequence = sequence;
    this.#context = context;
  }

  read<T extends object>(panel: Panel, vote: Vote<T>): Promise<Poll<T>> {
    return this.#poll<T>(panel, vote, (voter, isAwaited) =>
      this.#laneTo(voter.monitor).send({
        isAwaited,
        send: () => (isAwaited() ? voter.monitor.read((n) => vote.statement(n, voter)) : undefined),
      }),
    );
  }

  async write<T extends object>(panel: Panel, write: Write<T>): Promise<Written<T>> {
    const [sequence, { cluster }] = [this.#sequence, this.#context];
    const replies = new Map<NodeMonitor, Reply<T>>();
    const levelWhere = async (lacks: (answer: T) => boolean) => {
      const note = async (monitor: NodeMonitor) => {
        const answer = await replies.get(monitor);
        if (!answer || "refused" in answer || lacks(answer)) cluster.noteMissed(monitor, sequence);
      };
      await Promise.all(cluster.monitors.map(note));
    };
    try {
      const result = await this.#poll<T>(panel, write, (voter, isAwaited) => {
        const { monitor } = voter;
        const send = () =>
          isAwaited() || write.isWantedLate?.()
            ? monitor.write((node) => write.statement(node, voter))
            : undefined;
        const reply = this.#laneTo(monitor).send<T>({ sequence, isAwaited, send });
        replies.set(monitor, reply);
        return reply;
      });
      return { ...result, levelWhere };
    } catch (setback) {
      void levelWhere(() => false);
      throw setback;
    }
  }

  async #poll<T extends object>(
    panel: Panel,
    { isEnough, ofOthers }: Vote<T>,
    send: (voter: Voter, isAwaited: () => boolean) => Reply<T>,
  ): Promise<Poll<T>> {
    const { runtime, cluster } = this.#context;
    const startedMs = runtime.monotonicMs();
    let over = false;
    const ask = async (voter: Voter) => heed(voter.monitor, await send(voter, () => !over));
    const readOthers = ofOthers && ((voted: readonly Voter[]) => this.#readOthers(voted, ofOthers));
    // After a stop this may be one of two images of a server, which would both use a ballot or the votes.
    const checkNotStalled = () => {
      const stops = cluster.stops.count();
      const wasStopped = panel.voters.some((voter) => voter.stops !== stops);
      if (wasStopped || runtime.monotonicMs() - startedMs > MAX_POLL_MS)
        throw new Setback(["stalled"]);
    };
    checkNotStalled();
    const result = await poll(panel, { runtime, ask, isEnough, readOthers }).finally(
      () => (over = true),
    );
    checkNotStalled();
    return result;
  }

  async #readOthers<T extends object>(
    voted: readonly Voter[],
    statement: (node: Node, other: ActiveNode) => Reply<T>,
  ): Promise<T[]> {
    const { cluster } = this.#context;
    const down = cluster.monitors.filter((monitor) => !monitor.liveState && !monitor.silent);
    await Promise.all(down.map((monitor) => monitor.probe()));
    const others = cluster
      .answering()
      .filter(({ member }) => !voted.some((voter) => voter.member.nodeId === member.nodeId));
    const answers = await Promise.all(
      others.map(async (other) => {
        const { monitor } = other;
        const read = () => monitor.read((node) => statement(node, other));
        const answer = await read();
        // A first failure may be only a pooled connection that died unnoticed.
        const failed = "refused" in answer && answer.refused === "no-answer";
        return failed && !monitor.silent ? read() : answer;
      }),
    );
    const refusals = answers.flatMap((answer) => ("refused" in answer ? answer.refused : []));
    if (refusals.some(isPassing)) throw new Setback(refusals);
    return answers.filter((answer) => !("refused" in answer)) as T[];
  }

  #laneTo(monitor: NodeMonitor): Lane {
    const { lanes } = this.#context;
    let lane = lanes.get(monitor);
    if (!lane) lanes.set(monitor, (lane = new Lane()));
    return lane;
  }
}

/** The rounds may be going on well without this node, and then nothing else would ask why it refuses. */
function heed<T extends object>(monitor: NodeMonitor, answer: T | Refusal<string>) {
  if ("refused" in answer && ["restarted", "membership", "unfit"].includes(answer.refused))
    void monitor.probe();
  return answer;
}
