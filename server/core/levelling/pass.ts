import { isDeepStrictEqual } from "node:util";
import type { ActiveNode, Cluster } from "../cluster/cluster.js";
import { SILENCE_MS } from "../cluster/endpoint.js";
import { middleClockMs } from "../protocol/clock.js";
import type { Membership } from "../protocol/membership.js";
import type { Receipt, SequenceQuery } from "../protocol/node.js";
import { readTogether } from "../protocol/pages.js";
import { combine, combineAll, type SequenceRecord } from "../protocol/records.js";
import { type Log, type Runtime, sleep } from "../runtime.js";
import { marksLacked, ownMarksLacked } from "../standing/rewinds.js";
import { withinClocks } from "../strategies/clock-marks.js";
import { hasStrategy, strategyOf } from "../strategies/table.js";

/** A copy that overtook a round on its way to a node would make that round skip numbers. */
const ROUNDS_LAND_MS = 1.5 * SILENCE_MS;
/** So many records wait for that together. */
const MAX_HELD_BACK = 5000;
/** The records in one write: few at first, so that a slow node is not sent more than it can take. */
const FIRST_WRITE = 8;
const MAX_WRITE = 128;
const MAX_REST_MS = 100;

export interface LevellingContext {
  readonly cluster: Cluster;
  readonly runtime: Runtime;
  readonly log: Log;
}

/**
 * One levelling pass: reads members side by side, and writes to each target what it lacks. Every
 * statement holds at one membership, and on the instances that the pass began with. A member that
 * fails one drops out, and the pass goes on with the rest.
 */
export class Pass {
  readonly sources: Set<ActiveNode>;
  /** Those of the sources that are written to. */
  readonly targets: Set<ActiveNode>;
  readonly #membership: Membership;
  readonly #context: LevellingContext;
  readonly #writeSizes = new Map<ActiveNode, number>();
  readonly #heldBack = new Map<ActiveNode, SequenceRecord[]>();
  /** The sequences that have more to copy than their records. */
  readonly #withRest: SequenceRecord[] = [];

  constructor(
    members: { sources: ActiveNode[]; targets: ActiveNode[]; membership: Membership },
    context: LevellingContext,
  ) {
    this.sources = new Set(members.sources);
    this.targets = new Set(members.targets);
    this.#membership = members.membership;
    this.#context = context;
  }

  /** Levels these sequences, or all. */
  async run(names?: readonly string[]): Promise<void> {
    const { runtime } = this.#context;
    const all = [...this.sources];
    const pages = names
      ? [await Promise.all(all.map((source) => this.#read(source, { names })))]
      : readTogether(all, (source, query) => this.#read(source, query));
    let restedMs = runtime.monotonicMs();
    let isFirst = true;
    for await (const lists of pages) {
      if (this.sources.size < 2) this.targets.clear();
      if (this.targets.size === 0) return;
      // Half of the time is left to the callers.
      if (!isFirst) await sleep(runtime, Math.min(MAX_REST_MS, runtime.monotonicMs() - restedMs));
      [isFirst, restedMs] = [false, runtime.monotonicMs()];
      await this.#levelPage(all, lists);
      const waiting = [...this.#heldBack.values(), this.#withRest].flat().length;
      if (waiting >= MAX_HELD_BACK) await this.#writeHeldBack();
    }
    await this.#writeHeldBack();
  }

  async #read(source: ActiveNode, query: SequenceQuery): Promise<SequenceRecord[]> {
    if (!this.sources.has(source)) return [];
    const request = { ...query, membership: this.#membership };
    const answer = await source.monitor.read((node) => node.readForLevelling(request));
    if ("records" in answer && isUnchanged(source)) return answer.records;
    this.sources.delete(source);
    this.targets.delete(source);
    return [];
  }

  async #levelPage(all: readonly ActiveNode[], lists: readonly SequenceRecord[][]): Promise<void> {
    const nowMs = this.#nowMs();
    const known = [
      ...combineAll(lists.flat().map((one) => withinClocks(one, nowMs))).values(),
    ].filter(({ serving, definition }) => serving && hasStrategy(definition));
    this.#withRest.push(...known.filter(({ definition }) => "copyRest" in strategyOf(definition)));
    await Promise.all(
      all.map((node, at) => this.#levelTarget(node, known, combineAll(lists[at] ?? []))),
    );
  }

  /** A fast clock must not spread a mark of its own date. */
  #nowMs(): number {
    const { cluster } = this.#context;
    const clocksMs = [...this.sources].map(({ monitor }) => monitor.state?.clockMs ?? 0);
    return middleClockMs([cluster.time.nowMs(), ...clocksMs], "earlier");
  }

  async #levelTarget(
    target: ActiveNode,
    known: readonly SequenceRecord[],
    held: ReadonlyMap<string, SequenceRecord>,
  ): Promise<void> {
    const owner = { member: target.member, step: this.#membership.step };
    const lacked: SequenceRecord[] = [];
    for (const record of known) {
      if (!this.targets.has(target)) return;
      const own = held.get(record.definition.name);
      if (own && isDeepStrictEqual(combine(own, record), own)) continue;
      // Its own marks are compared and never copied, which would erase the proof.
      const strategy = strategyOf(record.definition);
      const proofs = ownMarksLacked(record, own, owner, strategy);
      for (const proof of proofs) await this.#compare(target, proof);
      const marks = marksLacked(record, own).filter(
        ({ slot }) => !proofs.some((p) => p.slot === slot),
      );
      if (!strategy.needsMajority) lacked.push({ ...record, marks });
      else if (!this.#heldBack.get(target)?.push({ ...record, marks }))
        this.#heldBack.set(target, [{ ...record, marks }]);
    }
    await this.#write(target, lacked);
  }

  async #compare(target: ActiveNode, proof: Receipt): Promise<void> {
    const { monitor, member } = target;
    if (monitor.state?.life?.compared || !this.targets.has(target)) return;
    const answer = await monitor.read((node) => node.showReceipt(proof));
    const isSound = "instance" in answer && !answer.enrollment?.fenced;
    if (isSound && answer.instance === target.instance) return;
    this.targets.delete(target);
    if ("instance" in answer && answer.enrollment?.forgot) {
      const fields = { offset: member.offset, sequence: proof.sequence };
      this.#context.log.warn(fields, `fenced ${monitor.endpoint.address}, which has lost commits`);
    }
    await monitor.probe();
  }

  async #write(target: ActiveNode, records: SequenceRecord[]): Promise<void> {
    const { monitor } = target;
    while (records.length > 0 && this.targets.has(target)) {
      const size = this.#writeSizes.get(target) ?? FIRST_WRITE;
      const request = { membership: this.#membership, sequences: records.splice(0, size) };
      const answer = await monitor.write((node) => node.merge(request));
      if ("refused" in answer || !isUnchanged(target)) this.targets.delete(target);
      else if (monitor.writes.rank === 0)
        this.#writeSizes.set(target, Math.min(MAX_WRITE, 2 * size));
    }
  }

  async #writeHeldBack(): Promise<void> {
    if (this.#heldBack.size > 0) await sleep(this.#context.runtime, ROUNDS_LAND_MS);
    await Promise.all([...this.#heldBack].map(([target, records]) => this.#write(target, records)));
    this.#heldBack.clear();
    for (const record of this.#withRest.splice(0)) {
      for (const target of this.targets) {
        const copied = await strategyOf(record.definition).copyRest?.(record, {
          sources: [...this.sources]
            .filter((other) => other !== target)
            .map(({ monitor }) => monitor),
          target: target.monitor,
          membership: this.#membership,
          log: this.#context.log,
        });
        if (!copied) this.targets.delete(target);
      }
    }
  }
}

function isUnchanged({ monitor, instance }: ActiveNode): boolean {
  return monitor.state?.instance === instance;
}
