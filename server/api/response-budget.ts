import { callerLeft, type WaitLimit } from "../core/serving/wait-limit.js";
import type { Asker } from "./method.js";

/** An answer this small weighs less than the call that carries it. */
const SMALL_BYTES = 8000;
const MAX_BYTES = 32 * 2 ** 20;
const MAX_BYTES_A_CONNECTION = 4 * 2 ** 20;

/**
 * Bounds the memory in large responses that their callers have not read yet. Further calls wait
 * their turn, and a connection that reads nothing holds up only itself.
 */
export class ResponseBudget {
  readonly #waitLimit: WaitLimit;
  readonly #bytesByPeer = new Map<string, number>();
  /** Each tries to take its bytes, and returns whether it could. */
  readonly #waiting = new Set<() => boolean>();
  #bytes = 0;

  constructor(waitLimit: WaitLimit) {
    this.#waitLimit = waitLimit;
  }

  /** Runs `answer` once there is room for `bytes`, which are held until the call is over. */
  within<T>(asker: Asker, bytes: number, answer: () => T | Promise<T>): T | Promise<T> {
    const room = bytes > SMALL_BYTES ? this.#hold(asker, bytes) : undefined;
    return room ? room.then(answer) : answer();
  }

  /** Returns a promise only if the call must wait. */
  #hold(asker: Asker, bytes: number): Promise<void> | undefined {
    const { call } = asker;
    const peer = call.peer();
    const take = () => {
      const ofPeer = this.#bytesByPeer.get(peer) ?? 0;
      if (this.#bytes + bytes > MAX_BYTES || ofPeer + bytes > MAX_BYTES_A_CONNECTION) return false;
      this.#add(peer, bytes);
      call.onEnd(() => {
        this.#add(peer, -bytes);
        for (const retry of this.#waiting) if (retry()) this.#waiting.delete(retry);
      });
      return true;
    };
    if (take()) return undefined;
    return this.#waitLimit.admit(
      () =>
        new Promise((resolve, reject) => {
          const retry = () => {
            const taken = take();
            if (taken) resolve();
            return taken;
          };
          this.#waiting.add(retry);
          call.onEnd(() => {
            if (this.#waiting.delete(retry)) reject(callerLeft());
          });
        }),
      { caller: asker.caller },
    );
  }

  #add(peer: string, bytes: number): void {
    this.#bytes += bytes;
    const ofPeer = (this.#bytesByPeer.get(peer) ?? 0) + bytes;
    if (ofPeer > 0) this.#bytesByPeer.set(peer, ofPeer);
    else this.#bytesByPeer.delete(peer);
  }
}
