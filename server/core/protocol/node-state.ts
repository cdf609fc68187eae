// What a database says of itself.
import type { Membership } from "./membership.js";

/** A joining node does nothing yet; a leaving one witnesses, but no longer reserves. */
export type Phase = "joining" | "active" | "leaving";

export interface Enrollment {
  readonly nodeId: string;
  readonly phase: Phase;
  /** Its marks may be too low: its Postgres identity has changed, or it `forgot`. */
  readonly fenced: boolean;
  readonly membership: Membership;
  // A database of an earlier schema lacks some of the rest.
  /** This instance is known not to be a rewind. */
  readonly confirmed?: boolean;
  /** It holds less than the caller's receipt. If that did not fence it, it may be the caller's fault. */
  readonly lacksReceipt?: boolean;
  /** It was shown a receipt for a mark that it no longer held. */
  readonly forgot?: boolean;
  /** An operator has vouched that its storage keeps every commit. */
  readonly trusted?: boolean;
  /** It is not trusted, and the WAL functions that would show a promotion are refused. */
  readonly timelineHidden?: boolean;
  /** It joined empty and has not been activated, so it is no backup. */
  readonly incomplete?: boolean;
}

export interface NodeState {
  /** The same for two URLs exactly when they reach one running database. A restart changes it. */
  readonly instance: string;
  readonly clockMs: number;
  readonly standby: boolean;
  readonly readOnly: boolean;
  readonly fsync: boolean;
  readonly fullPageWrites: boolean;
  /** 0 for a database without the schema. */
  readonly schemaVersion: number;
  readonly lastBreakingVersion: number;
  /** Changes whenever a sequence is advanced or updated. */
  readonly changeCount: string;
  readonly enrollment: Enrollment | null;
  readonly life?: Life;
  readonly postgresVersion?: number;
  /** It has a gapless proposal that no server has settled in time. */
  readonly unsettled?: boolean;
  /** Postgres's error, if the last trial write found no room on the disk. */
  readonly noRoom?: string;
}

/** That a confirmed instance of a node was running. */
export interface Sighting {
  readonly nodeId: string;
  readonly instance: string;
  /** When it was confirmed. A later instance has a higher value, whatever the clocks did. */
  readonly sinceMs: number;
  readonly seenMs: number;
}

/** A sighting as a node reports it. */
export interface HeldSighting extends Sighting {
  /** How long ago the node was told, by its own clock. */
  readonly ageMs: number;
}

/** The latest of the writes that servers make at their heartbeats. */
export interface Pulse {
  readonly instance: string;
  readonly count: number;
  readonly atMs: number;
}

/** What a node knows of its own instances and of its peers'. */
export interface Life {
  /** When its Postgres started. */
  readonly startedMs: number;
  /** Absent until this instance is confirmed. */
  readonly sinceMs?: number;
  /** This instance has been compared with every member. */
  readonly compared: boolean;
  readonly pulse?: Pulse;
  /** The last pulse that this instance found there. */
  readonly inheritedPulse?: Pulse;
  /** The latest of each peer. */
  readonly sightings: readonly HeldSighting[];
  /** The last lineage in which `sequence allow-new` was run. */
  readonly namesAllowedIn: number;
}
