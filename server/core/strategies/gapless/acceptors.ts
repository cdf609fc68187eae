import type { NodeMonitor } from "../../cluster/node-monitor.js";
import type { LedgerRead, Question, Reports, Round } from "../../protocol/acceptor.js";
import { CONFIRM_AFTER_MS, isConfirmed } from "../../protocol/instance.js";
import type { Ballot, Proposal } from "../../protocol/ledger.js";
import { majorityOf } from "../../protocol/membership.js";
import type { Answer, Node, Refusal } from "../../protocol/node.js";
import { ProblemError } from "../../protocol/problem.js";
import { sleep } from "../../runtime.js";
import type { FollowedSequence } from "../../serving/followed-sequence.js";
import type { ServingContext } from "../../serving/sequence-issuer.js";
import { noMajority } from "../majority.js";
import type { GaplessDefinition } from "./definition.js";
import { Lane } from "./lane.js";
import {
  type Panel,
  type Poll,
  poll,
  type Polling,
  type Reply,
  Setback,
  type Voter,
} from "./poll.js";
import { isSettled, type ScopeView, viewsOf } from "./scope-view.js";

/** A node that refuses for one of these may well answer once the server has caught up. */
const PASSING = ["membership", "settings", "restarted", "stalled"];
const MAX_SETBACKS = 3;
const MAX_PASSING_SETBACKS = 16;
const MAX_PAUSE_MS = 100;
/** An older vote may be from a node that has since been rewound, levelled and confirmed without it. */
const MAX_POLL_MS = CONFIRM_AFTER_MS - 500;

/** Puts the rounds and the reads of one sequence to the nodes. */
export class Acceptors {
  readonly #sequence: FollowedSequence<GaplessDefinition>;
  readonly #context: ServingContext;
  readonly #lanes = new WeakMap<NodeMonitor, Lane>();

  constructor(sequence: FollowedSequence<GaplessDefinition>, context: ServingContext) {
    this.#sequence = sequence;
    this.#context = context;
  }

  /** The active members, if they are a majority. */
  panel(): Panel | undefined {
    const { cluster } = this.#context;
    const { membership } = cluster;
    const voters = cluster.activeNodes().map((node) => {
      const { state } = node.monitor;
      return { ...node, confirmed: state !== undefined && isConfirmed(state) };
    });
    return membership && voters.length >= majorityOf(membership)
      ? { membership, voters }
      : undefined;
  }

  noMajority(): ProblemError {
    return new ProblemError(noMajority(this.#sequence.name, this.#context.conditions()));
  }

  /** Runs `work` again after a setback, while another try could fare better. */
  async withPanel<T>(work: (panel: Panel) => Promise<T>): Promise<T> {
    const { cluster, reread, runtime } = this.#context;
    for (let setbacks = 1; ; setbacks++) {
      const panel = this.panel() ?? (await cluster.refresh().then(() => this.panel()));
      if (!panel) throw this.noMajority();
      try {
        return await work(panel);
      } catch (error) {
        if (!(error instanceof Setback)) throw error;
        const { refusals } = error;
        const passing = refusals.some((refusal) => PASSING.includes(refusal));
        if (setbacks >= (passing ? MAX_PASSING_SETBACKS : MAX_SETBACKS)) throw this.noMajority();
        if (refusals.includes("settings")) await reread(this.#sequence.name);
        await cluster.refresh();
        await sleep(runtime, runtime.random() * Math.min(MAX_PAUSE_MS, 2 ** setbacks));
      }
    }
  }

  /** Gives a view of each scope in which the ballot was promised. */
  async promise(
    panel: Panel,
    ballot: Ballot,
    questions: readonly Question[],
  ): Promise<{ views: Map<string, ScopeView>; highestPromises: Ballot[] }> {
    const view = (of: Poll<Reports>) => viewsOf(of, panel.membership, (r) => r.promised <= ballot);
    let wanted = true;
    const result = await this.#poll<Reports>(panel, {
      ask: (voter) =>
        this.#write(
          voter,
          (node) => node.promise({ ...this.#round(panel, voter, ballot), questions }),
          () => wanted,
        ),
      isEnough: (soFar) => isSettled(view(soFar), questions.length),
      readOthers: (voted) =>
        this.#readOthers(panel, voted, (node, read) => node.readScopes({ ...read, questions })),
    }).finally(() => (wanted = false));
    const highestPromises = result.answers.map(({ highestPromise }) => highestPromise);
    return { views: view(result), highestPromises };
  }

  /** Gives the scopes whose proposals are now decided. */
  async accept(panel: Panel, ballot: Ballot, proposals: readonly Proposal[]): Promise<Set<string>> {
    const replies = new Map<NodeMonitor, Reply<{ outbid: readonly string[] }>>();
    const decidedBy = ({ answers, needed }: Poll<{ outbid: readonly string[] }>) => {
      const refusals = answers.map(({ outbid }) => new Set(outbid));
      const votesFor = (scope: string) => refusals.filter((outbid) => !outbid.has(scope)).length;
      return new Set(proposals.map((p) => p.scope).filter((scope) => votesFor(scope) >= needed));
    };
    const result = await this.#poll(panel, {
      ask: (voter) => {
        const request = { ...this.#round(panel, voter, ballot), proposals };
        const reply = this.#write(voter, (node) => node.accept(request));
        replies.set(voter.monitor, reply);
        return reply;
      },
      isEnough: (soFar) => decidedBy(soFar).size === proposals.length,
    });
    const decided = decidedBy(result);
    for (const [monitor, reply] of replies) {
      void reply.then((answer) => {
        const missed = "refused" in answer || answer.outbid.some((scope) => decided.has(scope));
        if (missed) this.#context.cluster.noteMissed(monitor, this.#sequence.name);
      });
    }
    return decided;
  }

  /** As `promise`, with no write. */
  async readViews(panel: Panel, questions: readonly Question[]): Promise<Map<string, ScopeView>> {
    const view = (of: Poll<Reports>) => viewsOf(of, panel.membership, () => true);
    const result = await this.read(
      panel,
      (node, read) => node.readScopes({ ...read, questions }),
      (soFar) => isSettled(view(soFar), questions.length),
    );
    return view(result);
  }

  /** What a majority or more hold. */
  read<T extends object>(
    panel: Panel,
    statement: (node: Node, read: LedgerRead) => Answer<T>,
    isEnough?: (poll: Poll<T>) => boolean,
  ): Promise<Poll<T>> {
    const read = { membership: panel.membership, definition: this.#sequence.created };
    let wanted = true;
    return this.#poll(panel, {
      ask: ({ monitor, instance }) =>
        monitor.rounds.run<T | Refusal<string>>(async () =>
          wanted
            ? this.#heed(monitor, await monitor.read((n) => statement(n, { ...read, instance })))
            : { refused: "behind" },
        ),
      isEnough,
      readOthers: (voted) => this.#readOthers(panel, voted, statement),
    }).finally(() => (wanted = false));
  }

  async #poll<T extends object>(
    panel: Panel,
    polling: Omit<Polling<T>, "runtime">,
  ): Promise<Poll<T>> {
    const { runtime, cluster } = this.#context;
    const startedMs = runtime.monotonicMs();
    const result = await poll(panel, { ...polling, runtime });
    // After a stop this may be one of two images of a server, which would share the ballot.
    const wasStopped = panel.voters.some(({ stops }) => stops !== cluster.stops.count());
    if (wasStopped || runtime.monotonicMs() - startedMs > MAX_POLL_MS)
      throw new Setback(["stalled"]);
    return result;
  }

  #round({ membership }: Panel, { instance }: Voter, ballot: Ballot): Round {
    return { ...this.#sequence.reservationAt(membership), instance, ballot };
  }

  #write<T extends object>(
    { monitor }: Voter,
    statement: (node: Node) => Answer<T>,
    isWanted?: () => boolean,
  ): Reply<T> {
    const lane = this.#lanes.get(monitor) ?? new Lane(monitor.rounds);
    this.#lanes.set(monitor, lane);
    return lane.send(async () => this.#heed(monitor, await monitor.write(statement)), isWanted);
  }

  /** The rounds may be going on well without this node, and then nothing else would ask why. */
  #heed<T extends object>(monitor: NodeMonitor, answer: T): T {
    const refusal = "refused" in answer && String(answer.refused);
    if (refusal && ["restarted", "membership", "unfit"].includes(refusal)) void monitor.probe();
    return answer;
  }

  /** A member that is read-only or fenced cannot vote, but may remember what a rewound one forgot. */
  async #readOthers<T extends object>(
    { membership }: Panel,
    voted: readonly Voter[],
    statement: (node: Node, read: LedgerRead) => Answer<T>,
  ): Promise<T[]> {
    const { cluster } = this.#context;
    const down = cluster.monitors.filter((monitor) => !monitor.liveState && !monitor.silent);
    await Promise.all(down.map((monitor) => monitor.probe()));
    const others = cluster
      .answering()
      .filter(({ member }) => !voted.some((voter) => voter.member.nodeId === member.nodeId));
    const read = { membership, definition: this.#sequence.created };
    const answers = await Promise.all(
      others.map(({ monitor }) => monitor.read((node) => statement(node, read))),
    );
    const refusals = answers.flatMap((answer) => ("refused" in answer ? answer.refused : []));
    if (refusals.some((refusal) => PASSING.includes(refusal))) throw new Setback(refusals);
    return answers.filter((answer) => !("refused" in answer)) as T[];
  }
}
