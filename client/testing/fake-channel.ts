import { TicketdError } from "../common/errors.js";
import type {
  BlockStream,
  Cancel,
  Channel,
  ProbeOutcome,
  Reply,
  StreamSubject,
  UnaryRequest,
} from "../failover/channel.js";
import type { FakeServer } from "./fake-server.js";

const CLUSTER_ID = "fake";

/** In a promise job, which no fake timers hold up. */
function soon(action: () => void): Cancel {
  let cancelled = false;
  void Promise.resolve().then(() => {
    if (!cancelled) action();
  });
  return () => (cancelled = true);
}

/** Carries calls to a `FakeServer`. */
export class FakeChannel implements Channel {
  readonly broken = false;
  readonly #server: FakeServer;

  constructor(server: FakeServer) {
    this.#server = server;
  }

  connect(): boolean {
    return true;
  }

  probe(report: (outcome: ProbeOutcome) => void): Cancel {
    return soon(() => report({ serving: true, clusterId: CLUSTER_ID }));
  }

  call<T>({ path, bytes, decode }: UnaryRequest<T>, _: unknown, reply: Reply<T>): Cancel {
    return this.#answer(reply, () => decode(this.#server.answer(path, bytes)));
  }

  openStream({ sequence, forCache }: StreamSubject): BlockStream {
    return {
      channel: this,
      usable: true,
      busy: false,
      request: ({ count }, reply) =>
        this.#answer(reply, () => this.#server.sequence(sequence).draw(count, forCache)),
      end: () => undefined,
      cancel: () => undefined,
    };
  }

  close(): void {
    // It holds nothing.
  }

  #answer<T>(reply: Reply<T>, work: () => T): Cancel {
    return soon(() => {
      let value: T;
      try {
        if (this.#server.outage) throw new TicketdError("NO_SERVER", "the fake is in an outage");
        value = work();
      } catch (error) {
        reply.fail(error as TicketdError, CLUSTER_ID);
        return;
      }
      reply.succeed(value, CLUSTER_ID);
    });
  }
}
