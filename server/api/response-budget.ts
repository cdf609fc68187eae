import { TicketdError } from "../../client/common/errors.js";
import type { WaitLimit } from "../core/serving/wait-limit.js";
import type { Call } from "./method.js";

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

  /** Holds `bytes` until the call is over. Returns a promise only if the call must wait for them. */
  hold(call: Call, bytes: number): Promise<void> | undefined {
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
            if (this.#waiting.delete(retry))
              reject(new TicketdError("ABORTED", "the caller has left"));
          });
        }),
    );
  }

  #add(peer: string, bytes: number): void {
    this.#bytes += bytes;
    const ofPeer = (this.#bytesByPeer.get(peer) ?? 0) + bytes;
    if (ofPeer > 0) this.#bytesByPeer.set(peer, ofPeer);
    else this.#bytesByPeer.delete(peer);
  }
}
