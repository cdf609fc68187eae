import { messageOf } from "../../../client/common/errors.js";

/** An idle server finds out this soon that a node can no longer write. */
const TEST_EVERY_MS = 30_000;
/** For this long, a write that succeeds does not speak for one of another kind that the storage failed. */
const STORAGE_DOUBT_MS = 5000;
/** The classes of SQLSTATE for a lack of resources, an error of the system, and corruption. */
const STORAGE_ERROR = /^(53|58|XX)/;

/** Whether a node's writes succeed, and in good time. Its reads may be well when they are not. */
export class WriteHealth {
  /** Why the last write failed. Only a write that succeeds clears it. */
  failure: string | undefined;
  /** Why the last trial, of any server, found no room on the disk. The heartbeat tells. */
  noRoom: string | undefined;
  /** Writes that have not settled, counting those that were given up on. */
  unsettled = 0;
  #laggedInARow = 0;
  #succeededAtMs = -Infinity;
  #storageFailure: { readonly why: string; readonly atMs: number } | undefined;

  /**
   * What an operator is told. On a full disk a mark still fits in its page while a ledger cannot grow,
   * so this outlasts `failure`, and the node stays in use for what it can do.
   */
  get trouble(): string | undefined {
    return this.failure ?? this.#storageFailure?.why ?? this.noRoom;
  }

  /** Whether the next pulse should look for room on the disk. */
  get triesRoom(): boolean {
    return this.trouble !== undefined || this.#succeededAtMs === -Infinity;
  }

  /** 0 if writes are prompt, 1 if they lag and 2 if they fail. Lower ranks are asked first. */
  get rank(): number {
    return this.failure === undefined ? Math.min(1, this.#laggedInARow) : 2;
  }

  /** One late write is enough to go round a node, but not yet worth an operator's attention. */
  get slow(): boolean {
    return this.failure === undefined && this.#laggedInARow > 1;
  }

  isTestDue(nowMs: number): boolean {
    const isInDoubt = this.rank > 0 || this.trouble !== undefined;
    return this.unsettled === 0 && (isInDoubt || nowMs - this.#succeededAtMs >= TEST_EVERY_MS);
  }

  lagged(): void {
    this.#laggedInARow++;
  }

  failed(nowMs: number, error: unknown): void {
    this.failure = messageOf(error);
    const { code = "" } = (error ?? {}) as { code?: string };
    if (STORAGE_ERROR.test(code)) this.#storageFailure = { why: this.failure, atMs: nowMs };
  }

  succeeded(nowMs: number, { lagged }: { lagged: boolean }): void {
    this.failure = undefined;
    this.#succeededAtMs = nowMs;
    if (nowMs > (this.#storageFailure?.atMs ?? 0) + STORAGE_DOUBT_MS)
      this.#storageFailure = undefined;
    if (!lagged) this.#laggedInARow = 0;
  }
}
