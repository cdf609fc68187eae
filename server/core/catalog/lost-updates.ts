import type { Cluster } from "../cluster/cluster.js";
import type { Membership } from "../protocol/membership.js";
import { inPages } from "../protocol/pages.js";
import { revisionOf } from "../protocol/records.js";
import type { SequenceIssuer } from "../serving/sequence-issuer.js";
import type { SequenceReader } from "./sequence-reader.js";

/**
 * A server may follow an update that was cut short, and the nodes that had it may then be lost. It
 * would keep those settings and ignore the next update, whose revision is no higher. So after each
 * change of membership, it goes back to what the members hold.
 */
export class LostUpdates {
  readonly #cluster: Cluster;
  readonly #reader: SequenceReader;
  #checkedAt: Membership | undefined;

  constructor(cluster: Cluster, reader: SequenceReader) {
    this.#cluster = cluster;
    this.#reader = reader;
  }

  /** Needs every member, since one that is joining may lack an update which the others have. */
  async undoIn(issuers: Iterable<SequenceIssuer>): Promise<void> {
    const { membership } = this.#cluster;
    if (membership === this.#checkedAt || !this.#cluster.isWhole()) return;
    this.#checkedAt = membership;
    for (const page of inPages([...issuers].filter(({ sequence }) => sequence.revision > 0))) {
      if (!(await this.#undoPage(page))) this.#checkedAt = undefined;
    }
  }

  async #undoPage(issuers: readonly SequenceIssuer[]): Promise<boolean> {
    const revisions = issuers.map(({ sequence }) => sequence.revision);
    const names = issuers.map(({ sequence }) => sequence.name);
    const reading = await this.#reader.read({ names }).catch(() => undefined);
    if (!reading?.complete) return false;
    for (const [at, issuer] of issuers.entries()) {
      const { sequence } = issuer;
      const record = reading.records.get(sequence.name);
      // An update that it has heard of during the read is newer than the read.
      if (!record || sequence.revision !== revisions[at]) continue;
      sequence.revision = revisionOf(record);
      issuer.follow(record);
    }
    return true;
  }
}
