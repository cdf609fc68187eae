import { messageOf } from "../../../client/common/errors.js";
import { isConfirmed } from "../protocol/instance.js";
import { memberAt, type Membership } from "../protocol/membership.js";
import type { Database } from "../protocol/session.js";
import type { Log, Runtime } from "../runtime.js";
import { doubtOf } from "../standing/copies.js";
import { standingOf } from "../standing/standing.js";
import { findForgetful, type Proof } from "./compare.js";
import type { CommandContext } from "./context.js";
import { applyRecovery } from "./recover.js";
import { planRecovery } from "./recovery-plan.js";
import { type NodeSession, withContacts } from "./sessions.js";
import { Survey, withLocks } from "./survey.js";

export const WATCH_EVERY_MS = 2000;
/** Comparing reads every sequence. A restart brings it forward, and it ends once servers have done it. */
const COMPARE_EVERY_MS = 60_000;
/** A node that keeps failing over would otherwise use up the range, a headroom at a time. */
const MIN_RECOVERY_GAP_MS = 10 * 60_000;

interface Candidate {
  readonly offset: number;
  readonly node: NodeSession;
  /** A watcher has begun this recovery already. */
  readonly begun: boolean;
}

interface Verdict {
  readonly recover?: Candidate;
  /** What only a person can see to. */
  readonly problem?: string;
  /** It lacks only the flags that name the databases. */
  readonly command?: string;
}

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
        const survey = new Survey(contacts);
        checkNoDoubt(survey);
        return { verdict: judge(survey), forgetful: await this.#compareIfDue(survey) };
      });
      const mustAct = forgetful || verdict.recover;
      const act = (survey: Survey) => this.#act(survey, forgetful);
      this.#report(mustAct ? await withLocks(databases, this.#context, act) : verdict);
    } catch (error) {
      // Whatever was found is found again.
      this.#compared.atMs = -Infinity;
      this.#report({ problem: messageOf(error) });
    }
  }

  async #compareIfDue(survey: Survey): Promise<boolean> {
    const instances = survey.states.map(({ instance }) => instance).join();
    const nowMs = this.#options.runtime.monotonicMs();
    if (instances === this.#compared.instances && nowMs - this.#compared.atMs < COMPARE_EVERY_MS)
      return false;
    this.#compared = { instances, atMs: nowMs };
    return (await findUnfenced(survey)).length > 0;
  }

  /** Decides anew, since another watcher or a person may have held the locks meanwhile. */
  async #act(survey: Survey, compare: boolean): Promise<Verdict> {
    const { log } = this.#options;
    checkNoDoubt(survey);
    for (const { node, offset, receipt } of compare ? await findUnfenced(survey) : []) {
      node.state = await node.run((session) => session.showReceipt(receipt));
      if (!node.fenced) continue;
      log.warn(
        { offset, sequence: receipt.sequence },
        `fenced ${node.address}, which has lost commits`,
      );
    }
    const verdict = judge(survey);
    if (!verdict.recover) return verdict;

    const { offset, node, begun } = verdict.recover;
    const context = { ...this.#context, trustStorage: node.trusted };
    const recovery = { past: new Map(), keepClusterId: true, watched: true };
    const plan = await planRecovery(new Map([[offset, node]]), recovery, survey, context);
    const { forced } = plan;
    const watchedAtMs = { ...forced.watchedAtMs, ...(!begun && { [offset]: node.state.clockMs }) };
    log.warn({ offset }, `${begun ? "finishing the recovery of" : "recovering"} ${node.address}`);
    await applyRecovery({ ...plan, forced: { ...forced, watchedAtMs } }, context);
    log.info({ offset }, `recovered ${node.address}`);
    return {};
  }

  /** Says each thing once, for as long as it holds. */
  #report({ problem, command: bare }: Verdict): void {
    const { log, flags } = this.#options;
    const command = bare && `${bare} ${flags()}`.trim();
    const warning = problem && command ? `${problem}. A person can run \`${command}\`` : problem;
    if (warning && warning !== this.#lastWarning) log.warn({ command }, warning);
    this.#lastWarning = warning;
  }
}

async function findUnfenced(survey: Survey): Promise<Proof[]> {
  const membership = survey.membershipToRecover();
  const members = survey.holders(membership);
  const canBeFenced = ({ fenced, state }: NodeSession) => !fenced && !state.life?.compared;
  if (!members.some(canBeFenced)) return [];
  return (await findForgetful(members, membership)).filter(({ node }) => canBeFenced(node));
}

/** Throws if these databases may be of two copies of the cluster, which a watcher must not touch. */
function checkNoDoubt({ nodes, states }: Survey): void {
  for (const node of nodes) {
    const doubt = doubtOf(node.state, states);
    if (doubt) throw node.refusal(doubt);
  }
}

/** The recoveries that a watcher left unfinished, and the other members that are fenced. */
function candidatesOf(survey: Survey, membership: Membership): Candidate[] {
  const unfinished = (membership.recovering ?? []).flatMap(({ offset, nodeIds, watched }) => {
    const node = survey.nodes.find(({ nodeId = "" }) => nodeIds.includes(nodeId));
    const holder = memberAt(membership, offset);
    const open = holder ? holder.nodeId === node?.nodeId && node.phase === "joining" : true;
    return watched && open && node ? { offset, node, begun: true } : [];
  });
  const fenced = membership.members.flatMap((member) => {
    const node = survey.holderOf(member);
    if (!node || standingOf(node.state, membership) !== "fenced") return [];
    const isListed = unfinished.some((other) => other.node === node);
    return isListed ? [] : { offset: member.offset, node, begun: false };
  });
  return [...unfinished, ...fenced];
}

/** What a watcher is to do about these databases. It acts only where a person would do the same. */
function judge(survey: Survey): Verdict {
  const membership = survey.membershipToRecover();
  const [candidate, ...more] = candidatesOf(survey, membership);
  if (!candidate) {
    // A wrong URL would otherwise show only on the day of a failover.
    const unseen = membership.members.find((member) => !survey.holderOf(member));
    if (!unseen) return {};
    const why = survey.whySilent || "add its URL to --db or --db-file";
    return {
      problem: `no URL reaches the node at offset ${unseen.offset}, and no node is recovered until one does: ${why}`,
    };
  }

  const { offset, node, begun } = candidate;
  const offsets = [candidate, ...more].map((other) => other.offset).sort((a, b) => a - b);
  const command = `ticketd node recover ${offsets.join(" ")}`;
  if (more.length > 0)
    return { problem: `the nodes at offsets ${offsets.join(", ")} all need recovering`, command };
  const needs = (rest: string) => ({
    problem: `the node at offset ${offset} needs recovering${rest}`,
    command,
  });
  const others = membership.members.filter((member) => member.offset !== offset);
  if (others.length === 0) return needs(", and no other node can vouch for its ceilings");
  const unwell = others.find((member) => {
    const state = survey.holderOf(member)?.state;
    return !state || standingOf(state, membership) !== "active" || state.readOnly;
  })?.offset;
  if (unwell)
    return needs(`, but the node at offset ${unwell} is not active. Bring that one back first`);
  const doubted = others.find((member) => !isConfirmed(survey.reach(member).state))?.offset;
  if (doubted)
    return needs(
      `, but the node at offset ${doubted} has restarted, and no server has confirmed it yet`,
    );
  if (survey.nodes.some((other) => other !== node && other.nodeId === node.nodeId))
    return { ...needs(", and several databases claim to be it"), command: `${command}=URL` };
  if (begun) return { recover: candidate };
  if (node.phase !== "active") return needs(", and a person's command on it was cut short");
  const nextMs = (membership.watchedAtMs?.[offset] ?? -Infinity) + MIN_RECOVERY_GAP_MS;
  if (node.state.clockMs >= nextMs) return { recover: candidate };
  return needs(
    ` again, and a watcher will not begin that before ${new Date(nextMs).toISOString()}`,
  );
}
