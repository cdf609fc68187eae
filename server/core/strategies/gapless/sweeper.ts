import type { NodeMonitor } from "../../cluster/node-monitor.js";
import type { Unsettled } from "../../protocol/acceptor.js";
import type { GaplessIssuer } from "./gapless-issuer.js";

const PAGE_SCOPES = 500;
/** As a node stores it, this comes after every scope. */
const LAST_SCOPE = "\uffff".repeat(43);

/**
 * Finds the proposals that a dead server or an earlier release has left unsettled. A node's heartbeat
 * says whether it has any, so with none there is no traffic.
 */
export class Sweeper {
  readonly #numbersOf: (sequence: string) => Promise<GaplessIssuer>;
  /** The nodes that wait, and first the one that is being swept. They mostly have the same to settle. */
  readonly #due = new Set<NodeMonitor>();

  constructor(numbersOf: (sequence: string) => Promise<GaplessIssuer>) {
    this.#numbersOf = numbersOf;
  }

  /** It never rejects. What fails is found again. */
  async afterHeartbeat(monitor: NodeMonitor): Promise<void> {
    // One that cannot write would never be done.
    if (!monitor.state?.unsettled || monitor.writes.failure !== undefined) return;
    const isSweeping = this.#due.size > 0;
    this.#due.add(monitor);
    if (isSweeping) return;
    for (const next of this.#due) {
      await this.#sweep(next).catch(() => undefined);
      this.#due.delete(next);
    }
  }

  async #sweep(monitor: NodeMonitor): Promise<void> {
    for (let after: Unsettled | undefined; ;) {
      const request = { after, limit: PAGE_SCOPES };
      const answer = await monitor.read((node) => node.readUnsettled(request));
      if ("refused" in answer || answer.unsettled.length === 0) return;
      for (const sequence of new Set(answer.unsettled.map((one) => one.sequence))) {
        const page = answer.unsettled.filter((one) => one.sequence === sequence);
        const settled = await this.#numbersOf(sequence)
          .then((numbers) => numbers.settleAbandoned(page.map(({ scope }) => scope)))
          .catch(() => false);
        after = settled ? page.at(-1) : { sequence, scope: LAST_SCOPE };
      }
    }
  }
}
