// When in the event loop answers are written.
import { setImmediate } from "../../../client/common/real-time.js";

/** Undefined until a short answer has been sent in this turn of the event loop. */
let held: (() => void)[] | undefined;

/**
 * Sends the first answer of a turn at once, so that a lone caller does not wait, and the rest together
 * once the turn has read all its requests. That takes a busy server a quarter less time than reading
 * and writing by turns. A connection has one answer due at a time, which bounds how many can wait.
 */
export function sendWithTheOthers(send: () => void): void {
  if (held) {
    held.push(send);
  } else {
    send();
    held = [];
    setImmediate(sendHeld);
  }
}

export function sendHeld(): void {
  const due = held ?? [];
  held = undefined;
  for (const send of due) send();
}

/** The response budget bounds them. Among the slices of other work, they would wait for every caller. */
const long: (() => void)[] = [];

/** Sends one in each turn, so that other calls are served between two long answers. */
export function sendInOwnTurn(send: () => void): void {
  if (long.push(send) === 1) setImmediate(sendFirstLong);
}

function sendFirstLong(): void {
  const send = long.shift();
  if (long.length > 0) setImmediate(sendFirstLong);
  send?.();
}
