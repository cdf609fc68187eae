import { setImmediate } from "../common/real-time.js";
import type { StopCount } from "../failover/stop-count.js";
import { Lots } from "./lots.js";

/** The IDs that a prefetch holds. Some are set apart as a run, to be given out with no further thought. */
export class Cache {
  /** The IDs that are not in the run. */
  readonly lots = new Lots();
  /** How many IDs are left of the run. */
  left = 0;
  /** The run goes on from `id + step`. V8 adds these as machine words, which bigint fields are not. */
  readonly #run = new BigInt64Array(2) as unknown as [id: bigint, step: bigint];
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
    return this.left + this.lots.size;
  }

  /** How many IDs have been given out. */
  get used(): number {
    return this.#taken - this.left;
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

  /** Once the run has ended: makes one of up to `length` IDs, if there are any. */
  startRun(length: number): boolean {
    const run = this.lots.take(length);
    if (!run) return false;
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
    this.left = 0;
    this.lots.clear();
  }
}
