import type { NodeMonitor } from "../cluster/node-monitor.js";
import type { ServingContext } from "../serving/sequence-issuer.js";
import type { Lane } from "./lane.js";
import type { Turns } from "./turns.js";

/** With what all the sequences of a server share that ask a majority. */
export interface QuorumContext extends ServingContext {
  readonly turns: Turns;
  readonly lanes: WeakMap<NodeMonitor, Lane>;
}
