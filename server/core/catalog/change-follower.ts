import type { NodeMonitor } from "../cluster/node-monitor.js";
import { readTogether } from "../protocol/pages.js";
import type { SequenceRecord } from "../protocol/records.js";

/** Learns of changes to sequences through the heartbeat, so that idle sequences cost no traffic. */
export class ChangeFollower {
  /** The `changeCount` of each node when its changed sequences were last read. */
  readonly #lastRead = new WeakMap<NodeMonitor, string>();
  readonly #onChange: (record: SequenceRecord) => void;

  constructor(onChange: (record: SequenceRecord) => void) {
    this.#onChange = onChange;
  }

  async afterHeartbeat(monitor: NodeMonitor): Promise<void> {
    const changeCount = monitor.state?.changeCount ?? "0";
    if (changeCount === (this.#lastRead.get(monitor) ?? "0")) return;
    this.#lastRead.set(monitor, changeCount);
    const pages = readTogether([monitor], async (_, query) => {
      const page = await monitor.read((node) =>
        node.readSequences({ ...query, advancedOnly: true }),
      );
      if (Array.isArray(page)) return page;
      this.#lastRead.delete(monitor);
      return [];
    });
    for await (const lists of pages) lists.flat().forEach(this.#onChange);
  }
}
