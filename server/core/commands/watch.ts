import { messageOf } from "../../../client/common/errors.js";
import type { Database } from "../protocol/session.js";
import type { Log, Runtime } from "../runtime.js";
import { findForgetful, type Proof } from "./compare.js";
import type { CommandContext } from "./context.js";
import { withLockedContacts } from "./locks.js";
import { sessionOf } from "./preconditions.js";
import { applyRecovery } from "./recover.js";
import { membershipToStartFrom, planRecovery } from "./recovery-plan.js";
import { type Contact, type NodeSession, statesOf, withContacts } from "./sessions.js";
import { checkNoDoubt, judge, type Verdict } from "./watch-plan.js";

export const WATCH_EVERY_MS = 2000;
/** Comparing reads every sequence. A restart brings it forward, and it ends once servers have done it. */
const COMPARE_EVERY_MS = 60_000;

export interface WatchOptions {
  readonly runtime: Runtime;
  readonly log: Log;
  /** Read at each look, so that the list can change. */
  readonly databases: () => readonly Database[];
  /** The flags that name those databases in a command for a person. They hold no password. */
  readonly flags: () => string;
}

/** Fences nodes that are proved to have forgotten, and recovers a fenced node in place. */
export class Watcher {
  readonly #options: WatchOptions;
  readonly #context: CommandContext;
  #compared = { instances: "", atMs: -Infinity };
  #lastWarning: string | undefined;

  constructor(options: WatchOptions) {
    const { runtime, log } = options;
    this.#options = options;
    this.#context = { runtime, say: (line) => log.info({}, line) };
  }

  /** Looks once, and acts if it may. It never rejects, and takes the locks only in order to act. */
  async look(): Promise<void> {
    const databases = this.#options.databases();
    try {
      const { forgetful, verdict } = await withContacts(databases, async (contacts) => {
        checkNoDoubt(contacts);
        return { verdict: judge(contacts), forgetful: await this.#compareIfDue(contacts) };
      });
      const mustAct = forgetful || verdict.act === "recover";
      this.#report(
        mustAct
          ? await withLockedContacts(databases, this.#context, (contacts) =>
              this.#act(contacts, forgetful),
            )
          : verdict,
      );
    } catch (error) {
      // Whatever was found is found again.
      this.#compared.atMs = -Infinity;
      this.#report({ act: "report", problem: messageOf(error) });
    }
  }

  async #compareIfDue(contacts: readonly Contact[]): Promise<boolean> {
    const instances = statesOf(contacts)
      .map(({ instance }) => instance)
      .join();
    const nowMs = this.#options.runtime.monotonicMs();
    if (instances === this.#compared.instances && nowMs - this.#compared.atMs < COMPARE_EVERY_MS)
      return false;
    this.#compared = { instances, atMs: nowMs };
    return (await findUnfenced(contacts)).length > 0;
  }

  /** Decides anew, since another watcher or a person may have held the locks meanwhile. */
  async #act(contacts: readonly Contact[], compare: boolean): Promise<Verdict> {
    const { log } = this.#options;
    checkNoDoubt(contacts);
    for (const { node, offset, receipt } of compare ? await findUnfenced(contacts) : []) {
      node.state = await node.run((session) => session.showReceipt(receipt));
      if (!node.fenced) continue;
      log.warn(
        { offset, sequence: receipt.sequence },
        `fenced ${node.address}, which has lost commits`,
      );
    }
    const verdict = judge(contacts);
    if (verdict.act !== "recover") return verdict;

    const { offset, node, begun } = verdict;
    const context = {
      ...this.#context,
      trustStorage: node.state.enrollment?.trusted,
      acrossLineages: false,
    };
    const plan = await planRecovery(
      new Map([[offset, node]]),
      { past: new Map(), keepClusterId: true },
      contacts,
      context,
    );
    const { forced } = plan;
    const recovering = forced.recovering?.map((recovery) => ({ ...recovery, watched: true }));
    const watchedAtMs = { ...forced.watchedAtMs, ...(!begun && { [offset]: node.state.clockMs }) };
    log.warn({ offset }, `${begun ? "finishing the recovery of" : "recovering"} ${node.address}`);
    await applyRecovery({ ...plan, forced: { ...forced, recovering, watchedAtMs } }, context);
    log.info({ offset }, `recovered ${node.address}`);
    return { act: "none" };
  }

  /** Says each thing once, for as long as it holds. */
  #report(verdict: Verdict): void {
    const { log, flags } = this.#options;
    if (verdict.act !== "report") {
      this.#lastWarning = undefined;
      return;
    }
    const command = verdict.command && `${verdict.command} ${flags()}`.trim();
    const warning = command
      ? `${verdict.problem}. A person can run \`${command}\``
      : verdict.problem;
    if (warning !== this.#lastWarning) log.warn({ command }, warning);
    this.#lastWarning = warning;
  }
}

async function findUnfenced(contacts: readonly Contact[]): Promise<Proof[]> {
  const membership = membershipToStartFrom(contacts);
  const members = membership.members.flatMap((member) => sessionOf(member, contacts) ?? []);
  const canBeFenced = ({ fenced, state }: NodeSession) => !fenced && !state.life?.compared;
  if (!members.some(canBeFenced)) return [];
  return (await findForgetful(members, membership)).filter(({ node }) => canBeFenced(node));
}
