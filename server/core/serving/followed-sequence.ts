import { TicketdError } from "../../../client/common/errors.js";
import type { Definition } from "../protocol/definition.js";
import type { Membership } from "../protocol/membership.js";
import type { Reservation } from "../protocol/node.js";
import {
  blankRecord,
  currentOf,
  revisionOf,
  type SequenceRecord,
  textOf,
} from "../protocol/records.js";
import type { Text } from "../protocol/text.js";

/** What a server knows of one sequence's definition and settings. */
export class FollowedSequence<D extends Definition = Definition> {
  readonly name: string;
  /** As the nodes hold it, and as requests name it. */
  readonly created: D;
  /** With the settings of `revision`. */
  current: D;
  revision = -1;
  retired = false;
  /** Its template and key, once it has them. */
  text: Text | undefined;

  constructor(record: SequenceRecord<D>) {
    this.name = record.definition.name;
    this.created = this.current = record.definition;
    this.follow(record);
  }

  /** A node that an update has not reached yet does not undo it. */
  follow(record: SequenceRecord): void {
    this.text ??= textOf(record);
    if (revisionOf(record) < this.revision) return;
    this.revision = revisionOf(record);
    this.current = currentOf({ ...record, definition: this.created });
    this.retired = record.settings?.retired ?? false;
  }

  reservationAt(membership: Membership): Reservation {
    return { membership, definition: this.created, revision: this.revision };
  }

  /** A record to judge: the present settings, and what an issuer knows beside them. */
  recordWith(known: Partial<SequenceRecord<D>>): SequenceRecord<D> {
    return { ...blankRecord(this.current), serving: true, ...known };
  }

  retiredError(): TicketdError {
    return new TicketdError(
      "SEQUENCE_RETIRED",
      `sequence "${this.name}" is retired. To use it again, run \`ticketd sequence retire ${this.name} --undo\``,
    );
  }
}
