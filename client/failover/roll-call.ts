import type { Link } from "./link.js";
import type { Platform, Timer } from "./platform.js";

export interface RollCallOptions {
  readonly platform: Platform;
  readonly list: {
    readonly links: readonly Link[];
    readonly preferred: readonly Link[];
    readonly resolving: boolean;
  };
  /** How long the others are waited for once one server has answered. */
  readonly graceMs: number;
  readonly onEnd: () => void;
}

/**
 * Probes every server but the fallbacks, so that each says its cluster before any is asked for IDs. The wait
 * counts from the first answer, since a process that has just started is slow to connect to anyone.
 */
export class RollCall {
  readonly #options: RollCallOptions;
  readonly #asked = new Set<Link>();
  readonly #done = new Set<Link>();
  #graceTimer: Timer | undefined;

  constructor(options: RollCallOptions) {
    this.#options = options;
  }

  /** Its probe has ended, with an answer or without. */
  probed(link: Link, answered: boolean): void {
    const { platform, graceMs } = this.#options;
    this.#done.add(link);
    if (answered) this.#graceTimer ??= platform.after(graceMs, () => this.#endWithoutTheRest());
    this.advance();
  }

  /** Call it to begin, and after each change of the list. */
  advance(): void {
    const { platform, list } = this.#options;
    const { preferred: links, resolving } = list;
    const nobodyToDisagree = links.length < 2;
    if (!resolving && (nobodyToDisagree || links.every((one) => this.#done.has(one)))) {
      this.#end();
      return;
    }
    for (const link of links) {
      if (this.#asked.has(link)) continue;
      this.#asked.add(link);
      link.probeNow(platform.nowMs());
    }
  }

  /** Those that are missing stay out of the rotation until they answer, so no call waits twice. */
  #endWithoutTheRest(): void {
    for (const link of this.#options.list.preferred) {
      if (!this.#done.has(link)) link.fail("silent");
    }
    this.#end();
  }

  #end(): void {
    this.#graceTimer?.cancel();
    this.#options.onEnd();
  }
}
