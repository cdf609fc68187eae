import { AdminServiceService } from "../../proto/index.js";
import type { TicketdError } from "../common/errors.js";
import { checkName } from "../common/limits.js";
import type { Since } from "../common/reasons.js";
import type { Dial } from "../failover/channel.js";
import { systemPlatform as platform } from "../failover/platform.js";
import { RetryBudget } from "../failover/retry-budget.js";
import { ServerList } from "../failover/server-list.js";
import { type Failover, ServerPicker } from "../failover/server-picker.js";
import { StopCount } from "../failover/stop-count.js";
import type { Settings } from "../options.js";
import { CallQueue } from "./call-queue.js";
import { type CallOptions, closed, PendingCall } from "./pending-call.js";

/** Past this many, the oldest sequence's picker is forgotten, and learned again from its next answer. */
const MAX_PICKERS = 10_000;
/** Admin calls wait on every node, so they are given longer than IDs before a second is sent. */
const UNARY_HEDGE_MS = 1000;

/** A method of a generated service definition. */
interface UnaryMethod<Request, Response> {
  readonly path: string;
  readonly requestSerialize: (request: Request) => Buffer;
  readonly responseDeserialize: (bytes: Buffer) => Response;
}

/** Makes calls of one request and one response. */
export type UnaryCalls = Pick<Calls, "call">;

export interface BatcherOptions {
  readonly sequence: string;
  readonly picker: ServerPicker;
  readonly timeoutMs: number;
  /** Closes the batcher. The sequence's next call opens another. */
  readonly onIdle: () => void;
}

interface Closable {
  close(error?: TicketdError): void;
}

/** All that one client has under way. */
export class Calls {
  readonly failover: Failover;
  readonly settings: Settings;
  /** What is to be closed with the client: its batchers, prefetches and unary calls. */
  readonly open = new Set<Closable>();
  /** A sequence's picker outlasts a pause in its calls. */
  readonly #pickers = new Map<string, ServerPicker>();
  readonly #unaryPicker: ServerPicker;
  #closed: TicketdError | undefined;

  constructor(settings: Settings, dial: Dial) {
    const { clusterId, followCluster, hedgeAfterMs: graceMs, timeoutMs, onWarning } = settings;
    // Later, so that what the listener throws or calls does not upset the request in hand.
    const onStranger = (warning: TicketdError) => void Promise.resolve(warning).then(onWarning);
    const list = new ServerList({ platform, dial, clusterId, followCluster, graceMs, onStranger });
    list.set(settings.servers, settings.fallbackServers);
    this.settings = settings;
    this.failover = { platform, list, budget: new RetryBudget(), stops: new StopCount(platform) };
    const unaryHedgeMs = Math.min(UNARY_HEDGE_MS, Math.ceil(timeoutMs / 4));
    this.#unaryPicker = new ServerPicker(this.failover, unaryHedgeMs);
  }

  /** Gives a function that finds a sequence's batcher of one kind, or opens it with `make`. */
  batchers<B extends Closable>(make: (options: BatcherOptions) => B): (sequence: string) => B {
    const { stops } = this.failover;
    const { timeoutMs } = this.settings;
    const bySequence = new Map<string, B>();
    const openFor = (sequence: string) => {
      this.checkOpen();
      checkName(sequence);
      const close = (error?: TicketdError) => {
        if (!this.open.delete(handle)) return;
        bySequence.delete(sequence);
        batcher.close(error);
        stops.release();
      };
      const handle = { close };
      stops.hold();
      const batcher = make({
        sequence,
        picker: this.#pickerOf(sequence),
        timeoutMs,
        onIdle: close,
      });
      this.open.add(handle);
      bySequence.set(sequence, batcher);
      return batcher;
    };
    return (sequence) => bySequence.get(sequence) ?? openFor(sequence);
  }

  /**
   * A unary call, with the same failover as IDs get. `since` keeps the request from servers of earlier
   * releases, which would drop some of its fields.
   */
  async call<Request extends object, Response>(
    { path, requestSerialize, responseDeserialize: decode }: UnaryMethod<Request, Response>,
    request: Request,
    options: CallOptions | undefined,
    since?: Since,
  ): Promise<Response> {
    this.checkOpen();
    // Encoded once and here, so that a request which cannot be is not held against a server.
    const encoded = { path, bytes: requestSerialize(request), decode, since };
    const method = path.slice(path.lastIndexOf("/") + 1);
    const kind = { method, timeoutMs: this.settings.timeoutMs };
    const queue: CallQueue<PendingCall<Response>> = new CallQueue(
      () => queue.oldestRequest?.firmRefusal() ?? queue.describe(),
    );
    this.open.add(queue);
    try {
      return await new Promise<Response>((resolve, reject) => {
        const call = new PendingCall(resolve, reject, kind, options);
        queue.add(call);
        queue.start<Response>(this.#unaryPicker, queue.waiting.splice(0), {
          patienceMs: call.timeoutMs / 2,
          needsNoCluster: path === AdminServiceService.getStatus.path,
          send: (_, channel, reply, clusterId) => channel.call(encoded, clusterId, reply),
          succeed: (response) => call.succeed(response),
          fail: (error) => call.fail(error),
        });
      });
    } finally {
      queue.close();
      this.open.delete(queue);
    }
  }

  checkOpen(): void {
    if (this.#closed) throw this.#closed;
  }

  close(): void {
    this.#closed ??= closed("client");
    for (const one of this.open) one.close(this.#closed);
    this.failover.list.close();
  }

  #pickerOf(sequence: string): ServerPicker {
    let picker = this.#pickers.get(sequence);
    if (picker) return picker;
    picker = new ServerPicker(this.failover, this.settings.hedgeAfterMs, sequence);
    if (this.settings.routing === "by-sequence") picker.routeBySequence();
    const [oldest = ""] = this.#pickers.set(sequence, picker).keys();
    if (this.#pickers.size > MAX_PICKERS) this.#pickers.delete(oldest);
    return picker;
  }
}
