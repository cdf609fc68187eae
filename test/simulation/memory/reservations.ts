import { CLOCK_TOLERANCE_MS } from "../../../server/core/protocol/clock.js";
import { isSameIdentity } from "../../../server/core/protocol/definition.js";
import {
  currentOf,
  highestOf,
  larger,
  revisionOf,
  smaller,
} from "../../../server/core/protocol/records.js";
import { halfOf } from "../../../server/core/strategies/snowflake/workers.js";
import { markIn, refuse } from "./base.js";

const mod = (value, by) => ((value % by) + by) % by;

/** The functions of migrations/functions/reservations.sql. */
export const withReservations = (Base) =>
  class extends Base {
    enterReservation(request) {
      const { definition, revision } = request;
      const refusal = this.gate(request);
      if (refusal) return refusal;
      const record = this.sequences.get(definition.name);
      if (!record?.serving || !isSameIdentity(record.definition, definition))
        return refuse("definition");
      return revisionOf(record) > revision ? refuse("settings") : { record };
    }

    reserveBlock(request) {
      const { refused, record } = this.enterReservation(request);
      if (refused) return refuse(refused);
      const { name, max, headroom = max } = currentOf(record);
      const { offset } = this.member();
      const step = BigInt(this.row.membership.step);
      const highest = larger(highestOf(record), request.above);
      const first = highest + step - ((highest + step - BigInt(offset)) % step);
      const ceiling = smaller(max, this.ceilingOf(record));
      if (first > max || request.needed > (max - highest + step - 1n) / step)
        return { refused: "exhausted", highest };
      if (first > ceiling) return refuse("ceiling");
      const span = larger(8n * step, [2n ** 40n, (max - highest) / 64n, headroom].reduce(smaller));
      const count = [
        BigInt(request.count),
        span / (8n * step),
        (ceiling - first) / step + 1n,
      ].reduce(smaller);
      const receipt = this.raiseMark(name, offset, first + (count - 1n) * step);
      return { first, count: Number(count), ceiling: record.granted, receipt };
    }

    takeWindow(request) {
      const { refused } = this.enterReservation(request);
      if (refused) return refuse(refused);
      const { definition, startMs, endMs } = request;
      if (Math.abs(startMs - this.clockMs()) > CLOCK_TOLERANCE_MS || this.#endsTooLate(request)) {
        return refuse("clock");
      }
      if (startMs <= this.closedUntilMs(definition)) return refuse("closed");
      const { step } = this.row.membership;
      for (const [low, high] of request.workers) {
        for (let n = low + mod(this.member().offset - low, step); n <= high; n += step) {
          if (this.isOfHalf(n, request.half) && this.markOf(definition.name, n) < startMs)
            return this.#grant(definition.name, n, endMs);
        }
      }
      return refuse("no-free-worker");
    }

    extendWindow(request) {
      const { refused } = this.enterReservation(request);
      if (refused) return refuse(refused);
      if (this.#endsTooLate(request)) return refuse("clock");
      const { definition, worker, heldEndMs, endMs } = request;
      const { offset, closedAtMs } = this.member();
      const surelyHeldAfterMs = Math.max(this.clockMs(), closedAtMs) + 2 * CLOCK_TOLERANCE_MS;
      const held =
        mod(worker - offset, this.row.membership.step) === 0 &&
        this.markOf(definition.name, worker) === BigInt(heldEndMs) &&
        heldEndMs > Math.min(this.closedUntilMs(definition), surelyHeldAfterMs);
      return held ? this.#grant(definition.name, worker, endMs) : refuse("not-held");
    }

    grantRound(request) {
      const { refused, record } = this.enterReservation(request);
      if (refused) return refuse(refused);
      if (this.isClosed(record)) return refuse("closed");
      if (!this.hasReached(request.notBeforeMs)) return refuse("clock");
      const highest = [record.floor, request.above, markIn(record, 0)].reduce(larger);
      const last = highest + BigInt(request.count);
      if (last > request.limit) return { refused: "exhausted", highest };
      return { first: highest + 1n, receipt: this.raiseMark(request.definition.name, 0, last) };
    }

    isOfHalf(worker, half) {
      return half === undefined || halfOf(worker, this.row.membership.step) === half;
    }

    ceilingOf(record) {
      return record.granted;
    }

    closedUntilMs(definition) {
      return this.member().closedAtMs + definition.maxWindowMs + 2 * CLOCK_TOLERANCE_MS;
    }

    isClosed(record) {
      return (record.openedVersion ?? 0) < (this.row.membership.orderedClosedVersion ?? 0);
    }

    hasReached(timeMs) {
      return timeMs <= this.clockMs() + CLOCK_TOLERANCE_MS;
    }

    #endsTooLate({ definition, endMs }) {
      return endMs > this.clockMs() + definition.maxWindowMs + CLOCK_TOLERANCE_MS;
    }

    #grant(name, worker, endMs) {
      const receipt = this.raiseMark(name, worker, BigInt(endMs));
      const nowMs = this.clockMs();
      const busy = this.sequences.get(name).marks.filter(({ mark }) => mark >= nowMs);
      return { worker, busy: busy.map(({ slot }) => slot), receipt };
    }
  };
