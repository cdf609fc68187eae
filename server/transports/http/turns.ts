// When in the event loop an answer is written.

/** Undefined until a short answer has been written in this turn. */
let short: (() => void)[] | undefined;
const long: (() => void)[] = [];

/**
 * Runs the first `work` of a turn at once, so that a lone caller does not wait, and the rest together
 * once the turn has read all its requests. That takes a busy server a quarter less time than reading
 * and writing by turns. A connection has one answer due at a time, which bounds how many can wait.
 */
export function withTheOthers(work: () => void): void {
  if (short) {
    short.push(work);
  } else {
    work();
    short = [];
    setImmediate(runShortNow);
  }
}

/** Runs at once what `withTheOthers` holds back. */
export function runShortNow(): void {
  const due = short ?? [];
  short = undefined;
  for (const work of due) work();
}

/**
 * Runs `work` alone in a later turn of the event loop, so that other calls are served between two
 * long jobs. The response budget bounds how many can wait.
 */
export function inOwnTurn(work: () => void): void {
  if (long.push(work) === 1) setImmediate(runFirstLong);
}

function runFirstLong(): void {
  const work = long.shift();
  if (long.length > 0) setImmediate(runFirstLong);
  work?.();
}
