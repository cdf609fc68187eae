import { type Context, context, ROOT_CONTEXT } from "@opentelemetry/api";
import { TicketdError } from "../common/errors.js";
import { countEvent } from "../common/telemetry.js";
import { type Attempt, Attempts } from "./attempts.js";
import type { Cancel, Channel, Doubt, Reply } from "./channel.js";
import { namesNoCluster } from "./cluster-guard.js";
import type { Link } from "./link.js";
import { NextServer } from "./next-server.js";
import type { Timer } from "./platform.js";
import { isCallersOwn, isUnreachable } from "./refusals.js";
import type { Failover, ServerPicker } from "./server-picker.js";

/** A server may freeze just after it has said that it is working. */
const MAX_PATIENCE_MS = 5000;
/** Timers are this late on an idle machine too. */
const USUAL_LAG_MS = 2;

const answeredBeforeStop = () =>
  new TicketdError("NO_SERVER", "its answer was dropped, as this process was stopped meanwhile");

/** What failover needs to know of a request. */
export interface Request<T> {
  /** A second answer would waste much, so a server must be silent, not just slow, to be passed by. */
  readonly costly?: boolean;
  /** Its answer ties the client to its cluster, and is void if the process was stopped meanwhile. */
  readonly givesIds?: boolean;
  /** A server that has reached no node, and so names no cluster, may answer it. */
  readonly needsNoCluster?: boolean;
  /** How long a server that says it is working is then left in peace. On a stream it says so again. */
  readonly patienceMs?: number;
  /** The trace that its gRPC calls belong to. */
  readonly context?: Context;
  /** Sends it to one server, which is to refuse it unless it is of cluster `clusterId`. */
  readonly send: (link: Link, channel: Channel, reply: Reply<T>, clusterId?: string) => Cancel;
  /** False once every caller has left. */
  isWanted(): boolean;
  /** For an answer in parts: takes those that are final, and gives the error of one that is not. */
  takeParts?(value: T): TicketdError | undefined;
  succeed(value: T): void;
  fail(error: TicketdError): void;
}

/**
 * Gets one answer from the servers. It moves on when one fails, and asks a further one when those
 * asked stay silent: an ID too many is only a gap.
 */
export class HedgedRequest<T> {
  readonly #failover: Failover;
  readonly #picker: ServerPicker;
  readonly #request: Request<T>;
  readonly #attempts: Attempts;
  readonly #next: NextServer;
  #hedgeTimer: Timer | undefined;
  #over = false;

  constructor(picker: ServerPicker, request: Request<T>) {
    this.#failover = picker.failover;
    this.#picker = picker;
    this.#request = request;
    this.#attempts = new Attempts(picker);
    this.#next = new NextServer(picker, this.#attempts);
  }

  start(): void {
    const { platform, list, budget } = this.#failover;
    const nowMs = platform.nowMs();
    list.openRequests++;
    budget.earn();
    list.startDueChecks(nowMs);
    this.#moveOn(nowMs);
  }

  /** Ends it without a word to the request. */
  cancel(): void {
    if (this.#over) return;
    this.#over = true;
    this.#failover.list.openRequests--;
    this.#hedgeTimer?.cancel();
    this.#failover.list.listeners.delete(this.#onListChange);
    for (const attempt of this.#attempts.all) attempt.cancel?.();
  }

  /** What has happened at each server so far. */
  describe(): string {
    return this.#attempts.describe();
  }

  /** The error so far, if a server has refused firmly: it tells more than a timeout would. */
  firmRefusal(): TicketdError | undefined {
    return this.#attempts.hasFirmRefusal() ? this.#attempts.error() : undefined;
  }

  #send(link: Link, nowMs: number): void {
    const attempt = this.#attempts.add(link, nowMs);
    this.#hedgeIn(nowMs, this.#picker.hedgeAfterMs);
    const reply: Reply<T> = {
      working: () => {
        if (!this.#over) this.#working(attempt);
      },
      succeed: (value, clusterId) => {
        attempt.cancel = undefined;
        if (!this.#over) this.#succeeded(attempt, value, clusterId);
      },
      fail: (error, clusterId, doubt) => {
        attempt.cancel = undefined;
        if (!this.#over) this.#failed(attempt, error, clusterId, doubt);
      },
    };
    const { send, context: trace = ROOT_CONTEXT } = this.#request;
    const expected = this.#failover.list.guard.expectedOf(link);
    attempt.cancel = context.with(trace, send, undefined, link, attempt.channel, reply, expected);
  }

  /** Notes that the server has spoken, and returns the time. */
  #heard({ link, channel, startedMs }: Attempt): number {
    const nowMs = this.#failover.platform.nowMs();
    link.heard(channel, startedMs, nowMs);
    return nowMs;
  }

  /** Its nodes are slow. A second server would wait for the same nodes, and skip numbers. */
  #working(attempt: Attempt): void {
    const nowMs = this.#heard(attempt);
    // It is reading a sequence that another server may serve from its reserve.
    if (this.#picker.ordered === false) return;
    const patienceMs = Math.min(this.#request.patienceMs ?? 0, MAX_PATIENCE_MS);
    attempt.silentSinceMs = nowMs;
    attempt.overtaken = false;
    if (!this.#request.isWanted()) this.#giveUp();
    else this.#hedgeIn(nowMs, Math.max(patienceMs, this.#picker.hedgeAfterMs));
  }

  #succeeded(attempt: Attempt, value: T, clusterId: string | undefined): void {
    const { link, startedMs } = attempt;
    const { list, stops } = this.#failover;
    const nowMs = this.#heard(attempt);
    link.succeed();
    list.guard.heard(link, clusterId);
    const mayCount = clusterId !== undefined || this.#request.needsNoCluster;
    const objection = mayCount ? list.guard.objectionTo(link) : namesNoCluster();
    if (objection) {
      this.#picker.shun(link, objection, nowMs);
      this.#end(attempt, objection);
      return;
    }
    if (this.#request.givesIds) {
      if (stops.read() !== attempt.stops) {
        this.#end(attempt, answeredBeforeStop(), { excused: true });
        return;
      }
      list.guard.keepTo(link);
    }
    const refusal = this.#request.takeParts?.(value);
    if (refusal) {
      this.#failed(attempt, refusal, clusterId);
      return;
    }
    this.#picker.answered(link, nowMs - startedMs);
    this.#next.won(attempt);
    this.cancel();
    this.#request.succeed(value);
  }

  #failed(attempt: Attempt, error: TicketdError, clusterId?: string, doubt?: Doubt): void {
    const { link, channel } = attempt;
    // A server gets the benefit of that doubt only once.
    const stale = doubt === "stale" && !attempt.repeat;
    if (doubt === "bystander" || isUnreachable(error)) {
      // An old stream's end, or a channel that this client replaced, says nothing of the server now.
      const excused = doubt === "bystander" || stale || !link.isOn(channel);
      if (!excused) link.fail(error.message);
      this.#end(attempt, error, { excused });
      return;
    }
    const { guard } = this.#failover.list;
    const nowMs = this.#heard(attempt);
    guard.heard(link, clusterId);
    // What a stranger says of a name or a token holds only in its own cluster.
    const objection = guard.objectionTo(link);
    if (objection) {
      this.#end(attempt, objection);
    } else if (isCallersOwn(error)) {
      this.#giveUp(error);
    } else if (error.reason === "STREAM_EXPIRED" && stale) {
      this.#end(attempt, error, { excused: true });
    } else {
      if (error.reason === "DRAINING") link.fail(error.message);
      else this.#picker.shun(link, error, nowMs);
      this.#end(attempt, error);
    }
  }

  /** The attempt has come to nothing. */
  #end(attempt: Attempt, error: TicketdError, { excused = false } = {}): void {
    const atMs = this.#failover.platform.nowMs();
    const { all } = this.#attempts;
    const sent = all.length;
    attempt.failure = { error, atMs, excused };
    // A server that is at work on it, or has only just been asked, is left to answer.
    const isAwaited = (other: Attempt) => atMs - other.silentSinceMs < this.#picker.hedgeAfterMs;
    if (this.#attempts.pending().some(isAwaited)) return;
    this.#moveOn(atMs);
    if (all.length > sent && !excused) countEvent("failovers", this.#picker.sequence);
  }

  #moveOn(nowMs: number): void {
    const { list } = this.#failover;
    const first = this.#attempts.all.length === 0;
    if (list.guard.awaitsRollCall()) {
      this.#moveOnAtListChange(nowMs);
      return;
    }
    if (list.guard.mix || (!first && this.#isHopeless())) {
      this.#giveUp(list.guard.mix);
      return;
    }
    const next = first ? this.#picker.pick(nowMs) : this.#next.afterFailure(nowMs);
    if (next) {
      this.#send(next, nowMs);
    } else if (this.#attempts.pending().length > 0) {
      // One of those asked may answer yet.
    } else if (list.resolving) {
      this.#moveOnAtListChange(nowMs);
    } else {
      this.#giveUp();
    }
  }

  #isHopeless(): boolean {
    return !this.#request.isWanted() || this.#next.isHopeless();
  }

  #moveOnAtListChange(nowMs: number): void {
    this.#failover.list.listeners.add(this.#onListChange);
    this.#hedgeIn(nowMs, this.#picker.hedgeAfterMs);
  }

  readonly #onListChange = (): void => {
    const { platform, list } = this.#failover;
    list.listeners.delete(this.#onListChange);
    if (!this.#over) this.#moveOn(platform.nowMs());
  };

  /**
   * Replaces the earlier timer. One that fires late shows that this process was busy, and an answer
   * may lie unread. So it first gives the event loop a moment to read it.
   */
  #hedgeIn(nowMs: number, delayMs: number): void {
    const { platform } = this.#failover;
    this.#hedgeTimer?.cancel();
    this.#hedgeTimer = platform.after(delayMs, () => {
      const lagMs = platform.nowMs() - nowMs - delayMs;
      if (lagMs <= USUAL_LAG_MS) this.#hedge();
      else this.#hedgeTimer = platform.after(Math.min(lagMs, delayMs / 2), () => this.#hedge());
    });
  }

  /** No server that was asked has said anything for a while. */
  #hedge(): void {
    const { platform, list } = this.#failover;
    const nowMs = platform.nowMs();
    for (const { link, channel, repeat, silentSinceMs } of this.#attempts.pending()) {
      // Not again for a repeat: behind a balancer that takes turns, the probes would get the live
      // server each time, and the repeats the frozen one.
      if (!repeat && link.heardAtMs <= silentSinceMs && link.isOn(channel)) link.fail("silent");
    }
    if (this.#isHopeless()) {
      this.#giveUp();
      return;
    }
    this.#hedgeIn(nowMs, this.#picker.hedgeStepMs);
    list.startDueChecks(nowMs);
    if (list.guard.awaitsRollCall() || list.guard.mix) return;
    const next = this.#next.afterSilence(nowMs, this.#request.costly ?? false);
    if (!next) return;
    countEvent("hedges", this.#picker.sequence);
    this.#send(next, nowMs);
  }

  #giveUp(error = this.#attempts.error()): void {
    this.cancel();
    this.#request.fail(error);
  }
}
