import { messageOf } from "../../../client/common/errors.js";
import type { ActiveNode } from "../cluster/cluster.js";
import type { NodeMonitor } from "../cluster/node-monitor.js";
import { isConfirmed } from "../protocol/instance.js";
import { PAGE_SIZE } from "../protocol/pages.js";
import { type LevellingContext, Pass } from "./pass.js";

/** A whole pass has given this instance all that these members knew. */
interface Examined {
  readonly instance: string;
  readonly peerIds: readonly string[];
}

/** Decides when a server levels its nodes, and when it confirms one that has restarted. */
export class Leveller {
  readonly #context: LevellingContext;
  readonly #examined = new WeakMap<NodeMonitor, Examined>();
  readonly #confirming = new WeakSet<NodeMonitor>();
  #running = false;
  /**
   * Whole passes take half of the time at most, however often a node comes and goes. Each one's rest
   * is put off until after the next, so that a node which returns during a pass waits only for its end.
   */
  #restsUntilMs = -Infinity;
  /** When every rest would be over, had none been put off. */
  #restedAtMs = -Infinity;

  constructor(context: LevellingContext) {
    this.#context = context;
  }

  /** It never rejects. */
  async afterHeartbeat(): Promise<void> {
    const { cluster } = this.#context;
    const levelling = this.#levelIfDue();
    await Promise.all(cluster.inService().map((node) => this.#confirmIfDue(node)));
    await levelling;
  }

  async #levelIfDue(): Promise<void> {
    const { cluster, runtime, log } = this.#context;
    const sources = cluster.answering();
    const membership = sources[0]?.membership;
    if (this.#running || !membership || sources.length < 2) return;
    const targets = sources.filter(canTakeWrites);
    const names = new Set(targets.flatMap(({ monitor }) => [...monitor.backlog.names]));
    const isWhole =
      names.size > PAGE_SIZE ||
      sources.some(({ monitor }) => monitor.backlog.unread) ||
      targets.some(({ monitor }) => monitor.backlog.all);
    const startedMs = runtime.monotonicMs();
    if (isWhole ? targets.length === 0 || startedMs < this.#restsUntilMs : names.size === 0) return;

    // What is missed from here on is for the next pass.
    for (const source of sources) {
      const { backlog } = source.monitor;
      const isTarget = targets.includes(source);
      if (isTarget) backlog.names.clear();
      backlog.all = !isTarget;
      backlog.unread = false;
    }
    const pass = new Pass({ sources, targets, membership }, this.#context);
    this.#running = true;
    await pass.run(isWhole ? undefined : [...names]).catch((error: unknown) => {
      pass.targets.clear();
      log.error({ reason: "INTERNAL" }, `a levelling pass failed: ${messageOf(error)}`);
    });
    this.#running = false;
    if (isWhole) this.#planRest(startedMs, runtime.monotonicMs());
    for (const node of sources) {
      const { monitor, instance } = node;
      monitor.backlog.unread ||= !pass.sources.has(node);
      monitor.backlog.all ||= !pass.targets.has(node);
      if (!isWhole || !pass.targets.has(node)) continue;
      const peerIds = [...pass.sources].map(({ member }) => member.nodeId);
      this.#examined.set(monitor, { instance, peerIds });
    }
  }

  #planRest(startedMs: number, endedMs: number): void {
    const tookMs = endedMs - startedMs;
    this.#restsUntilMs = Math.max(this.#restedAtMs, startedMs) + tookMs;
    this.#restedAtMs = this.#restsUntilMs + tookMs;
  }

  async #confirmIfDue(node: ActiveNode): Promise<void> {
    const { cluster, runtime, log } = this.#context;
    const { monitor, member, membership, instance } = node;
    const { state } = monitor;
    if (!state || !canTakeWrites(node) || this.#confirming.has(monitor)) return;
    const examined = this.#examined.get(monitor);
    const peerIds = examined?.instance === instance ? examined.peerIds : [];
    const earned = cluster.standings.confirmation(monitor, peerIds, runtime.monotonicMs());
    if (!earned) return;
    this.#confirming.add(monitor);
    const answer = await monitor.write((to) => to.confirm({ membership, instance, ...earned }));
    await monitor.probe();
    this.#confirming.delete(monitor);
    if ("refused" in answer || isConfirmed(state)) return;
    log.info({ offset: member.offset }, `confirmed ${monitor.endpoint.address}`);
  }
}

function canTakeWrites({ monitor: { state, writes }, membership }: ActiveNode): boolean {
  const held = state?.enrollment;
  return (
    writes.failure === undefined && !held?.fenced && held?.membership.version === membership.version
  );
}
