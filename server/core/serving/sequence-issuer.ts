import type { Block } from "../../../client/common/blocks/block.js";
import { messageOf, TicketdError } from "../../../client/common/errors.js";
import type { Cluster } from "../cluster/cluster.js";
import type { JobLimiter } from "../job-limiter.js";
import type { Definition } from "../protocol/definition.js";
import { problem, ProblemError, type SequenceProblem } from "../protocol/problem.js";
import type { SequenceRecord } from "../protocol/records.js";
import type { Conditions, Verdict } from "../protocol/verdict.js";
import type { Log, Runtime } from "../runtime.js";
import type { FollowedSequence } from "./followed-sequence.js";
import type { WaitLimit } from "./wait-limit.js";

/** A sequence in trouble looks this often whether that has ended, with or without a call. */
export const RECHECK_MS = 2000;

export interface Waiter {
  /** Turns true when nobody is left to answer. */
  readonly cancelled: boolean;
  /** Whose share of --max-waiting it takes. */
  readonly caller?: string;
  /** The IDs are for a cache. */
  readonly forCache?: boolean;
  /** When it gives up, on the monotonic clock. */
  readonly deadlineMs?: number;
}

export interface Draw {
  readonly blocks: Block[];
  /** How long the IDs may be cached; 0 is no limit. */
  readonly maxAgeMs: number;
  /** A cache would lose their order. */
  readonly ordered?: boolean;
  /** The most IDs that a cache should hold, where the range is small. */
  readonly maxCached?: number;
}

/** One sequence as this server sees it. Each strategy fills in the field of its name. */
export interface IssuerStatus {
  /** IDs given out, and reservations made, since the server started. */
  readonly issued: number;
  readonly reservations: number;
  /** How long it could go on with no node. */
  readonly reserveSeconds: number;
  /** The highest value that it has heard of; 0 where marks are not IDs. */
  readonly highest: bigint;
  readonly verdict: Verdict;
  readonly snowflake?: {
    workerNumber: number | undefined;
    freeWorkers: number;
    closedUntil?: Date;
  };
  readonly ordered?: { highest: bigint };
  readonly gapless?: { highest: bigint; fullestScope?: string };
  readonly autoIncrement?: { reserved: bigint; ceilingLeft: bigint; headroomLeft: number };
}

/** What a server gives every strategy to work with. */
export interface ServingContext {
  readonly runtime: Runtime;
  readonly log: Log;
  readonly cluster: Cluster;
  readonly refills: JobLimiter;
  readonly waitLimit: WaitLimit;
  readonly reserveAheadMs: number;
  readonly datacenter: number | undefined;
  readonly conditions: () => Conditions;
  /** The verdict on a record under the present conditions. `met` is what the last attempt failed with. */
  readonly judge: (record: SequenceRecord, met?: SequenceProblem) => Verdict;
  /** Puts the ceiling a headroom above `highest` and every mark. Gives nothing if a node is away. */
  readonly tryRaise: (definition: Definition, highest: bigint) => Promise<bigint | undefined>;
  /** Reads a sequence from every node that answers, and has its issuer follow. Never rejects. */
  readonly reread: (name: string) => Promise<void>;
  /** Records on every node that a ledger is closed to older processes, and has its issuer follow. */
  readonly requireSchema: (name: string, needsSchema: number) => Promise<unknown>;
  /** Hears that a sequence has moved on, at most once for each trip to the nodes. */
  readonly onProgress: (name: string) => void;
}

/** Gives out the IDs of one sequence on one server, from a reserve or straight from the nodes. */
export interface SequenceIssuer {
  readonly sequence: FollowedSequence;
  /** On the monotonic clock; -Infinity until the first draw. */
  readonly lastUsedMs: number;

  /** Exactly `count` IDs, all above those given before. It may throw as well as reject. */
  draw(count: number, caller: Waiter): Draw | Promise<Draw>;

  /** Takes in what the nodes now hold of the sequence. */
  follow(record: SequenceRecord): void;

  status(): IssuerStatus;

  /** Gives up what it has reserved, which another image of the process may be giving out. */
  dropReserve?(): void;

  /** Writes what it owes the nodes before a graceful stop. It never rejects, and takes 2 s at most. */
  finish?(): Promise<void>;

  /** Fails whatever still waits with `error`, and stops every timer. */
  close(error: TicketdError): void;
}

/** Anything but a TicketdError is a fault in ticketd, and the waiting callers are told so. */
export function asTicketdError(cause: unknown): TicketdError {
  return cause instanceof TicketdError
    ? cause
    : new TicketdError("INTERNAL", messageOf(cause), { cause });
}

/** What an attempt to get IDs failed with, as a problem. */
export function problemIn(error: TicketdError, sequence: string): SequenceProblem {
  return error instanceof ProblemError
    ? error.problem
    : problem("server-failed", { sequence, cause: error.message });
}
