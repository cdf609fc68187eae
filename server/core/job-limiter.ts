/**
 * Runs a few jobs at a time, so that the connection pools never queue: a wait there would pass for
 * a silent node. Its callers bound the queue.
 */
export class JobLimiter {
  readonly #urgent = new Set<() => Promise<void>>();
  readonly #routine = new Set<() => Promise<void>>();
  #free: number;

  constructor(width: number) {
    this.#free = width;
  }

  /** The job must not reject. One that is queued already keeps its place. */
  enqueue(job: () => Promise<void>): void {
    this.#routine.add(job);
    this.#admit();
  }

  /** Moves a queued job ahead of the routine ones. */
  hurry(job: () => Promise<void>): void {
    if (this.#routine.delete(job)) this.#urgent.add(job);
  }

  run<T>(work: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => this.enqueue(() => work().then(resolve, reject)));
  }

  #admit(): void {
    const queue = this.#urgent.size > 0 ? this.#urgent : this.#routine;
    const [job] = queue;
    if (!job || this.#free === 0) return;
    queue.delete(job);
    this.#free--;
    void job().then(() => {
      this.#free++;
      this.#admit();
    });
  }
}
