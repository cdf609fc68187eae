import { setImmediate } from "../../../client/common/real-time.js";

/** When in the event loop one server's answers are written. */
export class Turns {
  /** Undefined until a short answer has been written in this turn. */
  #short: (() => void)[] | undefined;
  readonly #long: (() => void)[] = [];

  /**
   * Runs the first `work` of a turn at once, so that a lone caller does not wait, and the rest together
   * once the turn has read all its requests. That takes a busy server a quarter less time than reading
   * and writing by turns. A connection has one answer due at a time, which bounds how many can wait.
   */
  withTheOthers(work: () => void): void {
    if (this.#short) {
      this.#short.push(work);
    } else {
      work();
      this.#short = [];
      setImmediate(this.runShortNow);
    }
  }

  /** Runs at once what `withTheOthers` holds back. */
  readonly runShortNow = (): void => {
    const due = this.#short ?? [];
    this.#short = undefined;
    for (const work of due) work();
  };

  /**
   * Runs `work` alone in a later turn of the event loop, so that other calls are served between two
   * long jobs. The response budget bounds how many can wait.
   */
  inOwnTurn(work: () => void): void {
    if (this.#long.push(work) === 1) setImmediate(this.#runFirstLong);
  }

  readonly #runFirstLong = (): void => {
    const work = this.#long.shift();
    if (this.#long.length > 0) setImmediate(this.#runFirstLong);
    work?.();
  };
}
