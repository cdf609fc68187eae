import { isTwinBy, showsTwinOf } from "../protocol/instance.js";
import type { NodeState, Sighting } from "../protocol/node.js";

/** Twice the URLs that a server can have. */
const MAX_SIGHTINGS = 128;

/**
 * The latest instance of each node in the copy of the cluster that this server has served. It outlives
 * the URLs, so a server that is pointed at another copy knows it.
 */
export class SightingBook {
  readonly #byNodeId = new Map<string, Sighting>();

  get all(): Sighting[] {
    return [...this.#byNodeId.values()];
  }

  keep(sighting: Sighting): void {
    const { nodeId, sinceMs, seenMs } = sighting;
    const held = this.#byNodeId.get(nodeId);
    if (held && (sinceMs - held.sinceMs || seenMs - held.seenMs) <= 0) return;
    this.#byNodeId.delete(nodeId);
    this.#byNodeId.set(nodeId, sighting);
    const [stalest] = this.#byNodeId.keys();
    if (stalest && this.#byNodeId.size > MAX_SIGHTINGS) this.#byNodeId.delete(stalest);
  }

  /** Whether this database is a twin of a node that the server knows, or has served beside one. */
  disowns(state: NodeState): boolean {
    const own = this.#byNodeId.get(state.enrollment?.nodeId ?? "");
    if (own && isTwinBy(state, own)) return true;
    return (state.life?.sightings ?? []).some((theirs) => {
      const ours = this.#byNodeId.get(theirs.nodeId);
      return ours !== undefined && showsTwinOf(ours, theirs);
    });
  }
}
