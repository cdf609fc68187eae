import assert from "node:assert/strict";
import { countOf, lastOf } from "../../client/common/blocks/block.js";
import { combineAll, currentOf, larger } from "../../server/core/protocol/records.js";

/** A guarantee was broken. */
export class Fault extends Error {}
export class Repeat extends Fault {}
export class OutOfOrder extends Fault {}

/** Sees every ID that is given out and every change that is confirmed. Throws at the first fault. */
export class Judge {
  /** By strategy, the IDs or numbers that were checked, and those that an excuse covered. */
  tally = {};
  #sequences = new Map();
  #rewoundIds = new Set();
  #excuses;

  constructor(excuses = { covers: () => false, isExcused: () => false }) {
    this.#excuses = excuses;
  }

  isExcused(name, scope) {
    return this.#excuses.isExcused(name, scope);
  }

  /** Counts these checks, and says whether they are to be made. */
  checks(strategy, count, isExcused) {
    (this.tally[strategy] ??= { made: 0, excused: 0 })[isExcused ? "excused" : "made"] += count;
    return !isExcused;
  }

  wasRewound({ nodeId }) {
    return this.#rewoundIds.has(nodeId);
  }

  /** No two servers may ever serve one name under different definitions. */
  defined(definition) {
    const { name, max } = definition;
    if (!this.#sequences.has(name)) {
      this.checks(definition.strategy, 0, false);
      const seen = { ids: new Set(), runs: [] };
      this.#sequences.set(name, {
        definition,
        ...seen,
        highest: 0n,
        floors: [],
        maxAsked: max,
        maxConfirmed: max,
      });
    }
    const known = this.#sequences.get(name);
    if (known.definition !== definition)
      assert.deepEqual(definition, known.definition, `"${name}" has two definitions`);
    return known;
  }

  /** The highest ID that any caller has got. A call that begins now must get more, if it is ordered. */
  highest(name) {
    return this.#sequences.get(name)?.highest ?? 0n;
  }

  /** What a server that starts now owes to `advance`: each floor, with the membership that has it. */
  floors(name) {
    return this.#sequences.get(name)?.floors ?? [];
  }

  advanced({ definition }, past, version) {
    const known = this.defined(definition);
    known.floors = [...known.floors, { past, version }];
  }

  maxAsked(definition, max) {
    const known = this.defined(definition);
    known.maxAsked = larger(known.maxAsked, max);
  }

  maxConfirmed(definition, max) {
    const known = this.defined(definition);
    known.maxConfirmed = larger(known.maxConfirmed, max);
  }

  settingsLost() {
    for (const known of this.#sequences.values()) known.maxConfirmed = known.definition.max;
  }

  rewound(...rows) {
    for (const row of rows) this.#rewoundIds.add(row?.nodeId);
  }

  /** `after` has what the IDs must lie above: the server's last, a floor, and all earlier calls'. */
  drawn(definition, count, blocks, after) {
    const { name, start } = definition;
    const known = this.defined(definition);
    assert.equal(countOf(blocks), count);
    let { last } = after;
    const isExcused = (id) => this.#excuses.covers(definition, id);
    for (const block of blocks) {
      if (definition.strategy === "auto-increment") recordRun(known, block, isExcused);
      else recordEach(known, block, isExcused);
      assert(block.first > last, `a server's IDs of "${name}" went down`);
      last = lastOf(block);
      assert(
        !start || (block.first >= start && last <= known.maxAsked),
        `an ID of "${name}" is out of range`,
      );
    }
    const [{ first }] = blocks;
    if (first <= after.floor && !isExcused(first))
      throw new Fault(`"${name}" gave ${first} after it was advanced past ${after.floor}`);
    if (definition.strategy === "ordered" && first <= after.earlierCalls && !isExcused(first)) {
      throw new OutOfOrder(
        `"${name}" gave ${first} to a call that began after one had got ${after.earlierCalls}`,
      );
    }
    known.highest = larger(known.highest, last);
    this.checks(definition.strategy, count, isExcused(first));
  }

  checkNodes(hosts, nowMs) {
    for (const { address, node } of hosts) {
      if (node.rewinds.some((nodeId) => !this.#rewoundIds.has(nodeId)))
        throw new Fault(`${address} lost nothing, and was fenced`);
      if (Math.abs(node.row?.membership.lastClosedAtMs - nowMs - 86_400_000) < 3_600_000) {
        throw new Fault(`a clock that is a day ahead got into the membership on ${address}`);
      }
    }
  }

  /** Once all is mended, the members have every sequence, and every update that was confirmed. */
  checkMembers(hosts) {
    for (const [name, { maxConfirmed }] of this.#sequences) {
      if (this.isExcused(name)) continue;
      const record = combineAll(hosts.flatMap(({ node }) => node.sequences.get(name) ?? [])).get(
        name,
      );
      if (!record?.serving) throw new Fault(`sequence "${name}" has vanished`);
      if (currentOf(record).max < maxConfirmed) throw new Fault(`an update of "${name}" was lost`);
    }
  }
}

function recordEach({ definition, ids }, { first, step, count }, isExcused) {
  for (let id = first; count-- > 0; id += step) {
    if (ids.has(id) && !isExcused(id)) throw new Repeat(`"${definition.name}" gave ${id} twice`);
    ids.add(id);
  }
}

/** Blocks seldom overlap, so they are kept whole, as numbers counted from the start. */
function recordRun({ definition: { name, start }, runs }, block, isExcused) {
  const run = {
    first: Number(block.first - start),
    last: Number(lastOf(block) - start),
    step: Number(block.step),
  };
  for (const other of runs) {
    if (other.last < run.first || other.first > run.last) continue;
    for (let at = run.first; at <= Math.min(run.last, other.last); at += run.step) {
      if (
        at >= other.first &&
        (at - other.first) % other.step === 0 &&
        !isExcused(start + BigInt(at))
      )
        throw new Repeat(`"${name}" gave ${start + BigInt(at)} twice`);
    }
  }
  runs.push(run);
}
