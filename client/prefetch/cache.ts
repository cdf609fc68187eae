import type { Block } from "../common/blocks/block.js";
import { BlockQueue } from "../common/blocks/block-queue.js";
import { setImmediate } from "../common/real-time.js";
import type { StopCount } from "../failover/stop-count.js";

/** What one refill brought. It expires as a whole. */
interface Lot {
  readonly ids: BlockQueue;
  /** Half way to `expiresAtMs`. */
  readonly agingAtMs: number;
  readonly expiresAtMs: number;
}

/** The IDs that a prefetch holds. Some are set apart as a run, to be given out with no further thought. */
export class Cache {
  /** How many IDs are left of the run. */
  left = 0;
  /** The run goes on from `id + step`. V8 adds these as machine words, which bigint fields are not. */
  readonly #run = new BigInt64Array(2) as unknown as [id: bigint, step: bigint];
  /** The IDs that are not in the run, oldest first. */
  #lots: Lot[] = [];
  #inLots = 0;
  /** How many IDs have gone into runs. */
  #taken = 0;
  readonly #stops: StopCount;
  /** The client's count of stops when these IDs were asked for. */
  #stopsSeen: number;
  #checkedThisTurn = false;

  constructor(stops: StopCount) {
    this.#stops = stops;
    stops.hold();
    this.#stopsSeen = stops.read();
  }

  get size(): number {
    return this.left + this.#inLots;
  }

  /** How many IDs have been given out. */
  get used(): number {
    return this.#taken - this.left;
  }

  /** A `maxAgeMs` of 0 is for ever. */
  add(blocks: readonly Block[], maxAgeMs: number, nowMs: number): void {
    const ids = new BlockQueue();
    for (const block of blocks) ids.push(block);
    const lifeMs = maxAgeMs || Infinity;
    this.#lots.push({ ids, agingAtMs: nowMs + lifeMs / 2, expiresAtMs: nowMs + lifeMs });
    this.#inLots += ids.size;
  }

  /** How many IDs are in the run, or have over half of their life ahead. */
  freshSize(nowMs: number): number {
    const fresh = (lot: Lot) => (nowMs < lot.agingAtMs ? lot.ids.size : 0);
    return this.#lots.reduce((sum, lot) => sum + fresh(lot), this.left);
  }

  dropExpired(nowMs: number): void {
    let lot;
    while ((lot = this.#lots[0]) && (lot.ids.size === 0 || nowMs >= lot.expiresAtMs)) {
      this.#inLots -= lot.ids.size;
      this.#lots.shift();
    }
  }

  /** Call it before any ID is taken or promised. It reads the clocks once in a turn of the event loop. */
  checkForStop(): void {
    if (!this.#checkedThisTurn) this.#checkThisTurn();
  }

  /** A copy of this process may hold the same IDs. Returns the count of stops. */
  dropIfStopped(): number {
    const stops = this.#stops.read();
    if (stops !== this.#stopsSeen) this.#drop();
    return (this.#stopsSeen = stops);
  }

  /**
   * Makes a run of up to `length` IDs, once the last has ended; call `dropExpired` first. IDs that expire
   * come one at a time: a timer would be late in a busy or paused process, and the clock never is.
   */
  startRun(length: number): boolean {
    const lot = this.#lots[0];
    const run = lot?.ids.takeBlock(lot.expiresAtMs === Infinity ? length : 1);
    if (!run) return false;
    this.#inLots -= run.count;
    this.#run[0] = run.first - run.step;
    this.#run[1] = run.step;
    this.left = run.count;
    this.#taken += run.count;
    return true;
  }

  /** The run's next ID. There must be one. */
  take(): bigint {
    this.left--;
    const run = this.#run;
    run[0] += run[1];
    return run[0];
  }

  close(): void {
    this.#drop();
    this.#stops.release();
  }

  /** Apart from `checkForStop`, where the closure would cost every ID an allocation. */
  #checkThisTurn(): void {
    this.#checkedThisTurn = true;
    setImmediate(() => (this.#checkedThisTurn = false));
    this.dropIfStopped();
  }

  #drop(): void {
    this.#taken -= this.left;
    this.left = this.#inLots = 0;
    this.#lots = [];
  }
}
