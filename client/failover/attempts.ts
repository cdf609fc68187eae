import { TicketdError } from "../common/errors.js";
import { Code } from "../common/reasons.js";
import type { Cancel, Channel } from "./channel.js";
import type { Link } from "./link.js";
import { isFirm, weightOf } from "./refusals.js";
import type { ServerPicker } from "./server-picker.js";

export interface Attempt {
  readonly link: Link;
  readonly channel: Channel;
  readonly startedMs: number;
  /** The client's count of stops when it was sent. */
  readonly stops: number;
  /** The request had been to this address before. */
  readonly repeat: boolean;
  /** Its start, or later if its server has said that it is working. */
  silentSinceMs: number;
  /** Something else at its address has shown life since then. */
  overtaken: boolean;
  /** Set while it awaits its answer. */
  cancel?: Cancel;
  /** An excused failure says nothing of the server, which may so be asked again. */
  failure?: { error: TicketdError; atMs: number; excused: boolean };
}

/** A request's attempts at the servers, and how they are told to a caller. */
export class Attempts {
  /** Oldest first. */
  readonly all: Attempt[] = [];
  readonly #picker: ServerPicker;

  constructor(picker: ServerPicker) {
    this.#picker = picker;
  }

  get startedMs(): number {
    return this.all[0]?.startedMs ?? Infinity;
  }

  add(link: Link, startedMs: number): Attempt {
    const attempt = {
      link,
      channel: link.channel(),
      startedMs,
      stops: this.#picker.failover.stops.read(),
      repeat: this.latestOn(link) !== undefined,
      silentSinceMs: startedMs,
      overtaken: false,
    };
    this.all.push(attempt);
    return attempt;
  }

  latestOn(link: Link): Attempt | undefined {
    return this.all.findLast((attempt) => attempt.link === link);
  }

  /** The latest at each address. */
  latest(): Attempt[] {
    return this.all.filter((attempt) => attempt === this.latestOn(attempt.link));
  }

  pending(): Attempt[] {
    return this.all.filter(({ failure }) => !failure);
  }

  hasFirmRefusal(): boolean {
    return this.all.some(({ failure }) => failure && isFirm(failure.error));
  }

  /** What has happened at each server so far. A message that several servers gave stands once. */
  describe(): string {
    const { list } = this.#picker.failover;
    const labelsByMessage = new Map<string, string[]>();
    const withoutMessage: string[] = [];
    const said = (label: string, message: string) => {
      if (message === "silent") withoutMessage.push(`${label}: silent`);
      else labelsByMessage.set(message, [...(labelsByMessage.get(message) ?? []), label]);
    };
    for (const { link, failure, startedMs, silentSinceMs } of this.latest()) {
      const waiting = silentSinceMs > startedMs ? "it is waiting for its nodes" : "silent";
      said(link.label, failure?.error.message ?? waiting);
    }
    for (const link of list.links) {
      if (this.latestOn(link)) continue;
      const why = this.#picker.lastFailureOf(link);
      const missesRollCall = this.all.length === 0 && link.heardAtMs === -Infinity;
      if (missesRollCall && !link.fallback) said(link.label, why ?? "silent");
      else if (why) said(`${link.label} (just before)`, why);
      else withoutMessage.push(`${link.label}: not asked`);
    }
    for (const { label, failure } of list.unresolved()) said(label, failure);
    const lines = [...labelsByMessage].map(([text, labels]) => `${labels.join(", ")}: ${text}`);
    return [...lines, ...withoutMessage].join("; ");
  }

  /** One error for them all, with the reason of the one that tells the most. */
  error(): TicketdError {
    const errors = this.all.flatMap(({ failure }) => failure?.error ?? []);
    const chief = errors.toSorted((a, b) => weightOf(a) - weightOf(b)).at(-1);
    const unanimous = this.#picker.failover.list.preferred.every(
      (link) => this.latestOn(link)?.failure?.error.message === chief?.message,
    );
    if (chief && isFirm(chief) && unanimous) return chief;
    return new TicketdError(
      chief?.reason ?? "NO_SERVER",
      `no server could serve the call: ${this.describe()}`,
      { code: chief && weightOf(chief) > 0 ? chief.code : Code.UNAVAILABLE, cause: chief },
    );
  }
}
