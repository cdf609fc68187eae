import type { NodeMonitor } from "../cluster/node-monitor.js";
import { readPages } from "../protocol/pages.js";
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
    const records = await readPages(async (query) => {
      const page = await monitor.read((node) => node.readSequences(query));
      if (Array.isArray(page)) return page;
      this.#lastRead.delete(monitor);
      return [];
    }, true);
    for (const record of records) this.#onChange(record);
  }
}
