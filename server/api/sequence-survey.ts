// What the nodes hold of every sequence, so that a report does not wait for a call to find trouble.
import { clearTimeout, performance, setTimeout } from "../../client/common/real-time.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { PAGE_SIZE } from "../core/protocol/pages.js";
import type { SequenceRecord } from "../core/protocol/records.js";
import { conditionsOf } from "../core/serving/conditions.js";
import { withFullest } from "../core/strategies/gapless/fullest.js";
import { judge } from "../core/strategies/judge.js";
import { systemRuntime } from "../system/runtime.js";
import type { Finding } from "./sequence-views.js";

/** A reading is used again for this long for each sequence, which bounds what lookers can cost. */
const KEPT_MS_A_SEQUENCE = 1;
/** A report waits this long from the start of a reading, and then makes do with the one before. */
const WAIT_MS = 2500;
/** Unless that is older than this. */
const STALE_MS = 300_000;

/** Reads the nodes only when somebody looks. */
export class SequenceSurvey {
  readonly #registry: IssuerRegistry;
  #findings: ReadonlyMap<string, Finding> = new Map();
  #readAtMs = -Infinity;
  /** Set while a reading is under way. It resolves when reports should wait no longer. */
  #waiting: Promise<void> | undefined;

  constructor(registry: IssuerRegistry) {
    this.#registry = registry;
  }

  /** Whether a reading has outlasted the wait, and there is no recent one. */
  get isBehind(): boolean {
    return this.#waiting !== undefined && performance.now() - this.#readAtMs > STALE_MS;
  }

  /** By name. Empty if no node can be read. */
  async findings(): Promise<ReadonlyMap<string, Finding>> {
    if (performance.now() - this.#readAtMs >= this.#findings.size * KEPT_MS_A_SEQUENCE) {
      await (this.#waiting ??= new Promise((resolve) => {
        const timer = setTimeout(resolve, WAIT_MS).unref();
        void this.#read()
          .catch(() => new Map<string, Finding>())
          .then((findings) => {
            [this.#findings, this.#readAtMs] = [findings, performance.now()];
            this.#waiting = undefined;
            clearTimeout(timer);
            resolve();
          });
      }));
    }
    return this.#findings;
  }

  async #read(): Promise<Map<string, Finding>> {
    const { catalog, cluster, sequences } = this.#registry;
    const findings = new Map<string, Finding>();
    // With no node in service, the catalog would wait for each of them to be tried again.
    for (let after = cluster.inService().length > 0 ? "" : undefined; after !== undefined;) {
      const { records, next } = await catalog.list(after, PAGE_SIZE);
      const now = conditionsOf(cluster, systemRuntime);
      const causes = now.causes();
      const links = cluster.inService().map(({ monitor }) => monitor);
      for (const record of await withFullest(links, records, now.nowMs)) {
        const { name } = record.definition;
        sequences.get(name)?.follow(record);
        findings.set(name, findingOf(record, judge(record, { ...now, causes: () => causes })));
      }
      after = next;
    }
    return findings;
  }
}

function findingOf(record: SequenceRecord, verdict: Finding["verdict"]): Finding {
  const { name, strategy, dated } = record.definition;
  const { settings, fullest, floor } = record;
  const closed = verdict.problems.find((found) => found.code === "workers-closed");
  return {
    definition: { name, strategy, dated },
    retired: settings?.retired ?? false,
    verdict,
    snowflake: closed && {
      workerNumber: undefined,
      freeWorkers: 0,
      closedUntil: new Date(closed.untilMs),
    },
    gapless: strategy === "gapless" ? { highest: floor, fullestScope: fullest?.scope } : undefined,
  };
}
