import type { BlockStream, Channel, StreamSubject } from "../failover/channel.js";
import type { Link } from "../failover/link.js";

/** The open streams of one sequence, one for each server that it has asked lately. */
export class StreamPool {
  readonly #subject: StreamSubject;
  readonly #streams = new Map<Link, { stream: BlockStream; used: boolean }>();

  constructor(subject: StreamSubject) {
    this.#subject = subject;
  }

  get size(): number {
    return this.#streams.size;
  }

  /** A usable stream on the link's present channel, and none that the request is on already. */
  streamTo(
    link: Link,
    channel: Channel,
    clusterId: string | undefined,
    tried: readonly BlockStream[],
  ): BlockStream {
    const kept = this.#streams.get(link);
    if (kept?.stream.usable && kept.stream.channel === channel && !tried.includes(kept.stream)) {
      kept.used = true;
      return kept.stream;
    }
    kept?.stream.end();
    const stream = channel.openStream(this.#subject, clusterId);
    this.#streams.set(link, { stream, used: true });
    return stream;
  }

  /** Ends the streams that have had no request since the last time this was called. */
  endIdle(): void {
    for (const [link, kept] of this.#streams) {
      if (kept.used || kept.stream.busy) {
        kept.used = false;
      } else {
        kept.stream.end();
        this.#streams.delete(link);
      }
    }
  }

  close(): void {
    for (const { stream } of this.#streams.values()) stream.cancel();
  }
}
