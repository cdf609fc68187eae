import { isIP } from "node:net";
import { messageOf } from "../common/errors.js";
import { type Address, formatAddress, parseServers } from "./address.js";
import type { Dial } from "./channel.js";
import { ClusterGuard, type ClusterGuardOptions } from "./cluster-guard.js";
import { Link, type LinkContext } from "./link.js";

const RESOLVE_EVERY_MS = 5000;
/** While a server is failing, since its name may be about to point elsewhere. */
const RESOLVE_SOON_MS = 1000;
/** While a name has no address at all. */
const RESOLVE_UNKNOWN_MS = 100;
const MAX_ADDRESSES_A_NAME = 256;
/** A client counts as in use for this long after a request has begun. */
const IN_USE_MS = 1000;

interface Name extends Address {
  /** Kept when a later lookup fails: the servers may well outlive the DNS. */
  ips: string[];
  failure: string;
  resolving: boolean;
  resolvedAtMs: number;
  fallback: boolean;
}

const isFirstLookup = (name: Name) => name.resolvedAtMs === -Infinity && name.ips.length === 0;

/** The servers behind a list of names. Names are looked up again only while calls are being made. */
export class ServerList {
  links: readonly Link[] = [];
  /** Those that are not fallbacks. */
  preferred: readonly Link[] = [];
  /** Called after each lookup, each change of the list and each roll call. */
  readonly listeners = new Set<() => void>();
  readonly guard: ClusterGuard;
  /** Counted by the requests themselves. */
  openRequests = 0;
  #checkedAtMs = -Infinity;
  readonly #context: LinkContext;
  #names = new Map<string, Name>();
  #byAddress = new Map<string, Link>();
  #fallbacks: Address[] = [];

  constructor({ dial, ...options }: ClusterGuardOptions & { dial: Dial }) {
    const { platform } = options;
    this.guard = new ClusterGuard(this, options);
    this.#context = {
      platform,
      dial,
      isInUse: () => this.openRequests > 0 || platform.nowMs() - this.#checkedAtMs < IN_USE_MS,
      onProbed: (link, outcome) => this.guard.probed(link, outcome),
    };
  }

  /** Whether a name that has no address yet is being looked up. */
  get resolving(): boolean {
    return [...this.#names.values()].some((name) => name.resolving && name.ips.length === 0);
  }

  /** The names that have no address, and why. */
  unresolved(): { label: string; failure: string }[] {
    return [...this.#names]
      .filter(([, name]) => name.ips.length === 0)
      .map(([label, { failure }]) => ({ label, failure }));
  }

  /** Whether a name that is not a fallback has yet to be looked up for the first time. */
  get resolvingPreferred(): boolean {
    return [...this.#names.values()].some((name) => !name.fallback && isFirstLookup(name));
  }

  /** Servers that stay keep their channels. A bad list changes nothing. */
  set(servers: readonly string[], fallbackServers?: readonly string[]): void {
    const preferred = parseServers(servers);
    if (fallbackServers) this.#fallbacks = parseServers(fallbackServers, "fallbackServers", 0);
    const names = new Map<string, Name>();
    for (const address of [...preferred, ...this.#fallbacks]) {
      const label = formatAddress(address);
      if (names.has(label)) continue;
      const ips = isIP(address.host) ? [address.host] : [];
      const failure = "its name is being looked up";
      const fresh = { ...address, ips, failure, resolving: false, resolvedAtMs: -Infinity };
      const fallback = !preferred.includes(address);
      names.set(label, Object.assign(this.#names.get(label) ?? fresh, { fallback }));
    }
    this.#names = names;
    this.startDueChecks(this.#context.platform.nowMs());
    this.#update();
  }

  /** Starts the lookups and probes that are due. */
  startDueChecks(nowMs: number): void {
    this.#checkedAtMs = nowMs;
    let intervalMs = RESOLVE_EVERY_MS;
    for (const link of this.links) {
      if (link.healthy) continue;
      intervalMs = RESOLVE_SOON_MS;
      link.probeIfDue(nowMs);
    }
    for (const name of this.#names.values()) {
      const isAddress = name.ips[0] === name.host;
      if (name.resolving || isAddress) continue;
      const dueMs = name.resolvedAtMs + (name.ips.length > 0 ? intervalMs : RESOLVE_UNKNOWN_MS);
      if (nowMs >= dueMs) void this.#resolve(name);
    }
  }

  notify(): void {
    for (const listener of [...this.listeners]) listener();
  }

  close(): void {
    this.#names.clear();
    this.#update();
  }

  async #resolve(name: Name): Promise<void> {
    name.resolving = true;
    try {
      const ips = await this.#context.platform.lookUp(name.host);
      name.ips = ips.sort().slice(0, MAX_ADDRESSES_A_NAME);
    } catch (error) {
      name.failure = `its name cannot be looked up (${messageOf(error)})`;
    }
    name.resolving = false;
    name.resolvedAtMs = this.#context.platform.nowMs();
    this.#update();
  }

  #update(): void {
    const before = this.#byAddress;
    this.#byAddress = new Map();
    for (const [label, name] of this.#names) {
      for (const ip of name.ips) {
        const key = `${label} ${ip}`;
        const link = before.get(key) ?? new Link(name, ip, this.#context);
        link.fallback = name.fallback;
        this.#byAddress.set(key, link);
      }
    }
    this.links = [...this.#byAddress.values()];
    this.preferred = this.links.filter(({ fallback }) => !fallback);
    for (const [key, link] of before) if (!this.#byAddress.has(key)) link.close();
    this.guard.listChanged([...this.#byAddress.keys()].some((key) => !before.has(key)));
    this.notify();
  }
}
