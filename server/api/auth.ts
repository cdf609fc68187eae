import { createHash, timingSafeEqual } from "node:crypto";
import { TicketdError } from "../../client/common/errors.js";
import { isToken } from "../../client/common/limits.js";
import type { ReloadOptions } from "../options.js";

export type Right = "none" | "caller" | "admin";

/** The old one and the new one, during a rotation. */
const MAX_TOKENS = 2;

/** Digests have one length, so comparing them tells nothing of a token's. */
const digest = (token: string) => createHash("sha256").update(token).digest();

function digestAll(tokens: readonly string[], kind: string): Buffer[] {
  if (tokens.length > MAX_TOKENS) {
    throw new RangeError(`at most ${MAX_TOKENS} ${kind} tokens hold at once; got ${tokens.length}`);
  }
  if (!tokens.every(isToken)) {
    throw new RangeError(`a ${kind} token is 1 to 1024 printable ASCII characters, without spaces`);
  }
  return tokens.map(digest);
}

function isAmong(offered: Buffer, digests: readonly Buffer[]): boolean {
  return digests.filter((known) => timingSafeEqual(known, offered)).length > 0;
}

/** Decides who may call, and who may change things. An admin token is good for every call. */
export class Auth {
  /** Whether only this machine can connect. */
  loopback = false;
  #callers: Buffer[] = [];
  #admins: Buffer[] = [];

  constructor(options: ReloadOptions) {
    this.setTokens(options);
  }

  setTokens({ tokens, adminTokens }: ReloadOptions): void {
    const callers = tokens ? digestAll(tokens, "caller") : this.#callers;
    this.#admins = adminTokens ? digestAll(adminTokens, "admin") : this.#admins;
    this.#callers = callers;
  }

  require(right: Right, authorization: string | undefined): void {
    if (right === "none") return;
    const needsAdmin = right === "admin" && this.#admins.length > 0;
    if (this.#callers.length > 0 || needsAdmin) {
      const offered = digest(bearerOf(authorization, needsAdmin));
      const [isAdmin, isCaller] = [isAmong(offered, this.#admins), isAmong(offered, this.#callers)];
      if (isAdmin) return;
      if (!isCaller) throw new TicketdError("TOKEN_WRONG", "this server does not know the token");
    }
    if (right === "caller" || (!needsAdmin && this.loopback)) return;
    throw new TicketdError(
      "ADMIN_REQUIRED",
      needsAdmin
        ? "this change needs the admin token, not a caller's"
        : "a server that listens beyond loopback makes admin changes only with an admin token. " +
            "Start it with --admin-token",
    );
  }
}

function bearerOf(authorization: string | undefined, needsAdmin: boolean): string {
  const token = /^\s*bearer\s+(\S+)\s*$/i.exec(authorization ?? "")?.[1];
  if (token) return token;
  throw new TicketdError(
    "TOKEN_MISSING",
    `this call needs ${needsAdmin ? "the admin" : "a"} token. Send "authorization: Bearer TOKEN", ` +
      "or use --token",
  );
}
