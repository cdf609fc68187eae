import type { Membership } from "./membership.js";
import type { Answer, MergeRequest, Node, Phase } from "./node.js";

export interface OldTransaction {
  /** "standby" is the feedback of one that has no replication slot. */
  readonly holder: "transaction" | "standby" | "slot";
  /** Of the backend, or of the standby's sender. 0 for a slot. */
  readonly pid: number;
  /** For a person to read. Of a slot, its name. */
  readonly who: string;
}

/** One connection to a node, as the commands that change nodes use it. */
export interface Session extends Node {
  /** Tries for the lock that keeps other commands out until the session ends. */
  tryLock(): Promise<boolean>;
  /** Who holds that lock, for a person to read. */
  lockHolder(): Promise<string | undefined>;
  canReadTimeline(): Promise<boolean>;
  migrate(): Promise<void>;
  /** Makes the database a joining node with this id, keeping whatever sequences it holds. */
  enroll(request: { nodeId: string; membership: Membership; trusted: boolean }): Answer<object>;
  setPhase(request: { membership: Membership; phase: Phase }): Answer<object>;
  /** Refuses a fenced node. */
  setTrust(request: { membership: Membership; trusted: boolean }): Answer<object>;
  /** As `merge`, but a fenced node takes it too, unless it has forgotten. */
  catchUp(request: MergeRequest): Answer<object>;
  /** Records the node's new identity, unless it has forgotten. */
  resume(request: { nodeId: string; membership: Membership }): Answer<object>;
  /** As `adopt`, across lineages: for a joiner that is listed, or a former node that is not. */
  changeLineage(request: { membership: Membership }): Answer<object>;
  /** Deletes a joiner's marks of these sequences. */
  dropMarks(request: { membership: Membership; names: readonly string[] }): Answer<object>;
  /** What has kept Postgres from clearing old rows for long. */
  oldTransaction(): Promise<OldTransaction | null>;
  close(): void;
}

/** A database that the operator has named. */
export interface Database {
  /** Safe to print: no credentials. */
  readonly address: string;
  connect(): Promise<Session>;
}
