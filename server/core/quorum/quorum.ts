import { isConfirmed } from "../protocol/instance.js";
import { majorityOf, seatsOf } from "../protocol/membership.js";
import { problem, ProblemError, type SequenceProblem } from "../protocol/problem.js";
import type { Conditions } from "../protocol/verdict.js";
import { sleep } from "../runtime.js";
import type { QuorumContext } from "./context.js";
import { isPassing, type Panel, Setback } from "./poll.js";
import type { TurnKind } from "./turns.js";

/** Tries in a row that too few nodes answered, before those who wait are failed. */
const MAX_SETBACKS = 3;
/** The same, where the nodes refused for something that the server can catch up with. */
const MAX_PASSING_SETBACKS = 16;
const MAX_PAUSE_MS = 100;

/** What a strategy knows of why its rounds fail. */
export interface Troubles {
  /** What stops every round, where that is plain without asking a node. */
  obstacle?(hasMajority: boolean): SequenceProblem | undefined;
  /** What these refusals mean, if it is more than that too few nodes answer. */
  problemOf?(refusals: readonly string[]): SequenceProblem | undefined;
}

export function noMajority(sequence: string, { membership, causes }: Conditions): SequenceProblem {
  const [majority, seats] = [majorityOf(membership), seatsOf(membership)];
  return problem("no-majority", { sequence, majority, seats, causes: causes() });
}

/** Finds one sequence its turn and a majority to ask, and tries again while that could help. */
export class Quorum {
  readonly #sequence: string;
  readonly #context: QuorumContext;
  readonly #troubles: Troubles;

  constructor(sequence: string, context: QuorumContext, troubles: Troubles = {}) {
    this.#sequence = sequence;
    this.#context = context;
    this.#troubles = troubles;
  }

  /** The active members, if they are a majority. One whose last write failed writes only if it is needed. */
  panel({ writes }: { writes: boolean }): Panel | undefined {
    const { cluster } = this.#context;
    const { membership } = cluster;
    if (!membership) return undefined;
    const active = cluster.activeNodes().map((node) => {
      const { state } = node.monitor;
      return { ...node, confirmed: state !== undefined && isConfirmed(state) };
    });
    const writable = active.filter(({ monitor }) => !monitor.state?.readOnly);
    const well = writable.filter(({ monitor }) => monitor.writes.failure === undefined);
    // One that cannot write cannot catch up with the membership either, and would refuse every read.
    const current = active.filter(
      ({ monitor }) => monitor.state?.enrollment?.membership.version === membership.version,
    );
    const choices = writes ? [well, writable] : [current, active];
    const voters = choices.find(({ length }) => length >= majorityOf(membership));
    return voters && { membership, voters };
  }

  /** Whether it is plain without asking that no round can succeed. */
  isBlocked(): boolean {
    return "code" in this.#panelOrProblem(true);
  }

  /**
   * Runs `work` in its turn, and again after each `Setback`. Throws a `ProblemError` once another try
   * would fare no better. `inTrouble` says that the last attempt ended so.
   */
  async inTurn<T>(
    kind: TurnKind,
    work: (panel: Panel) => Promise<T>,
    inTrouble = false,
  ): Promise<T> {
    const { turns } = this.#context;
    const writes = kind !== "read";
    // One that cannot succeed does not wait to be told so.
    if (turns.isFull) await this.#getPanel(writes);
    return turns.run(kind, async () => {
      for (let setbacks = 1; ; setbacks++) {
        try {
          return await work(await this.#getPanel(writes));
        } catch (error) {
          if (!(error instanceof Setback)) throw error;
          await this.#learnFrom(error, setbacks, inTrouble ? 1 : MAX_SETBACKS);
        }
      }
    });
  }

  #panelOrProblem(writes: boolean): Panel | SequenceProblem {
    const panel = this.panel({ writes });
    return (
      this.#troubles.obstacle?.(panel !== undefined) ??
      panel ??
      noMajority(this.#sequence, this.#context.conditions())
    );
  }

  /** Before it gives up, it asks the nodes for news. */
  async #getPanel(writes: boolean): Promise<Panel> {
    const { cluster, reread } = this.#context;
    let found = this.#panelOrProblem(writes);
    if ("code" in found) {
      await Promise.all([cluster.refresh(), found.code === "closed" && reread(this.#sequence)]);
      found = this.#panelOrProblem(writes);
    }
    if ("code" in found) throw new ProblemError(found);
    return found;
  }

  /** Catches up with what the nodes refused for. */
  async #learnFrom({ refusals }: Setback, setbacks: number, limit: number): Promise<void> {
    const { cluster, reread, runtime, conditions } = this.#context;
    if (refusals.includes("settings") || refusals.includes("closed")) await reread(this.#sequence);
    if (setbacks >= (refusals.some(isPassing) ? MAX_PASSING_SETBACKS : limit)) {
      const known = this.#troubles.problemOf?.(refusals);
      throw new ProblemError(known ?? noMajority(this.#sequence, conditions()));
    }
    if (refusals.some((refusal) => refusal !== "exhausted")) await cluster.refresh();
    await sleep(runtime, runtime.random() * Math.min(MAX_PAUSE_MS, 2 ** setbacks));
  }
}
