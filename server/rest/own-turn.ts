const waiting: (() => void)[] = [];

/**
 * Runs `work` alone in a later turn of the event loop, so that other calls are served between two
 * long jobs. The response budget bounds how many can wait.
 */
export function inOwnTurn(work: () => void): void {
  if (waiting.push(work) === 1) setImmediate(runFirst);
}

function runFirst(): void {
  const work = waiting.shift();
  if (waiting.length > 0) setImmediate(runFirst);
  work?.();
}
