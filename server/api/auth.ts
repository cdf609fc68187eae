import { hash } from "node:crypto";
import { quote, TicketdError } from "../../client/common/errors.js";
import type { ReloadOptions } from "../options.js";
import { ADMIN_TOKEN_HOLDER, ANONYMOUS, type Caller, scopeOf, TOKEN_HOLDER } from "./caller.js";
import { Quota } from "./quota.js";

export type Right = "none" | "caller" | "admin";

/** Tokens are looked up by their digests, so the time that a lookup takes tells nothing of one. */
const digest = (token: string) => hash("sha256", token);

type Credentials = Required<Pick<ReloadOptions, "tokens" | "adminTokens" | "callers">>;

/** Decides who is calling, and who may change things. An admin token is good for every call. */
export class Auth {
  /** Whether the node is the embedded one, and only this machine can connect. */
  local = false;
  #credentials: Credentials = { tokens: [], adminTokens: [], callers: {} };
  #callersByDigest = new Map<string, Caller>();
  #tokenRequired = false;

  constructor(options: ReloadOptions) {
    this.setTokens(options);
  }

  /** For options that have been checked. It changes nothing if two callers share a token. */
  setTokens(changed: ReloadOptions): void {
    const credentials = {
      tokens: changed.tokens ?? this.#credentials.tokens,
      adminTokens: changed.adminTokens ?? this.#credentials.adminTokens,
      callers: changed.callers ?? this.#credentials.callers,
    };
    this.#callersByDigest = callersByDigest(credentials);
    this.#credentials = credentials;
    this.#tokenRequired = credentials.tokens.length + Object.keys(credentials.callers).length > 0;
  }

  /** Whether a change needs no token. */
  get isOpen(): boolean {
    return this.local && !this.#tokenRequired && this.#credentials.adminTokens.length === 0;
  }

  /** Who is calling. Throws if the call needs a token, and has none that is known. */
  identify(right: Right, authorization: string | undefined): Caller {
    const needsAdminToken = right === "admin" && this.#credentials.adminTokens.length > 0;
    if (right === "none" || !(this.#tokenRequired || needsAdminToken)) return ANONYMOUS;
    const caller = this.#callersByDigest.get(digest(bearerOf(authorization, needsAdminToken)));
    if (caller) return caller;
    throw new TicketdError("TOKEN_WRONG", "this server does not know the token");
  }

  /** Throws unless the caller has the right. */
  require(right: Right, caller: Caller, forwarded = false): void {
    if (right !== "admin" || caller.admin) return;
    const refuse = (why: string) => new TicketdError("ADMIN_REQUIRED", why);
    if (caller.scope) {
      throw refuse(
        `the caller ${quote(caller.name)} may not make changes. That needs the admin token, or ` +
          '"admin: true" in the callers file',
      );
    }
    if (this.#credentials.adminTokens.length > 0) {
      throw refuse("this change needs the admin token, not a caller's");
    }
    // Whoever can reach a reverse proxy on this machine would otherwise pass for its operator.
    if (this.isOpen && !forwarded) return;
    throw refuse(
      "changes need an admin token, and this server has none. Make one with " +
        "`openssl rand -hex 24 > admin.txt`, start the server with `--admin-token-file admin.txt`, " +
        "and give commands `--token-file admin.txt`",
    );
  }
}

function callersByDigest({ tokens, adminTokens, callers }: Credentials): Map<string, Caller> {
  const byDigest = new Map<string, Caller>();
  const add = (caller: Caller, own: readonly string[]) => {
    for (const key of own.map(digest)) {
      const other = byDigest.get(key) ?? caller;
      if (other !== caller && caller.scope) {
        throw new RangeError(
          `the callers ${quote(other.name)} and ${quote(caller.name)} share a token. Give each its own`,
        );
      }
      byDigest.set(key, caller);
    }
  };
  add(TOKEN_HOLDER, tokens);
  add(ADMIN_TOKEN_HOLDER, adminTokens);
  for (const [name, options] of Object.entries(callers)) {
    const { sequences, admin = false, idsPerSecond } = options;
    const quota = idsPerSecond === undefined ? undefined : new Quota(name, idsPerSecond);
    add({ name, scope: scopeOf(sequences), admin, quota }, options.tokens);
  }
  return byDigest;
}

function bearerOf(authorization: string | undefined, needsAdminToken: boolean): string {
  const token = /^\s*bearer\s+(\S+)\s*$/i.exec(authorization ?? "")?.[1];
  if (token) return token;
  throw new TicketdError(
    "TOKEN_MISSING",
    `this call needs ${needsAdminToken ? "the admin" : "a"} token. Send "authorization: Bearer TOKEN", ` +
      "or use --token-file",
  );
}
