import { type Membership, memberWithId } from "../protocol/membership.js";
import type { Receipt, Receipts } from "../protocol/node.js";

const MAX_FORMER_MEMBERS = 2;

/** The last mark that each node acknowledged to this server. They go by node id, not by URL. */
export class ReceiptBook {
  #byNodeId: Receipts = {};

  readonly all = (): Receipts => this.#byNodeId;

  keep(receipt: Receipt): void {
    this.#byNodeId = { ...this.#byNodeId, [receipt.nodeId]: receipt };
  }

  /** A former member may yet be mistaken for a current one, so the latest of those are kept too. */
  trim(membership: Membership): void {
    const all = Object.entries(this.#byNodeId);
    const former = all.filter(([nodeId]) => !memberWithId(membership, nodeId));
    const dropped = former.slice(0, -MAX_FORMER_MEMBERS);
    this.#byNodeId = Object.fromEntries(all.filter((entry) => !dropped.includes(entry)));
  }
}
