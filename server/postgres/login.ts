// Holds Postgres to the URL's `require_auth` and `channel_binding`. pg has neither: it answers
// whatever the other end asks, even with the password in the clear.
import type pg from "pg";

export interface LoginRules {
  /** As psql's `require_auth`: the methods that are allowed, or with "!" those that are not. */
  readonly methods?: readonly string[];
  /** The login must prove that whoever holds the certificate knows the password too. */
  readonly boundToChannel?: boolean;
}

/**
 * Connects, and hangs up before it would answer a request that the rules forbid. pg does not
 * document these events, so test/integration/pg-login.test.ts pins each of them.
 */
export async function logIn(client: pg.Client, rules: LoginRules = {}): Promise<void> {
  const { connection } = client;
  let proved = false;
  // These listeners come before pg's, which `connect` adds.
  const check = (method: string, bound = false) => {
    const refusal = refusalOf(method, bound, rules);
    if (refusal) connection.stream.destroy(refusal);
    // SCRAM proves nothing until its last message.
    else proved = method !== "scram-sha-256";
  };
  connection
    .on("authenticationCleartextPassword", () => check("password"))
    .on("authenticationMD5Password", () => check("md5"))
    .on("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }) =>
      check("scram-sha-256", mechanisms.includes("SCRAM-SHA-256-PLUS")),
    )
    .on("authenticationSASLFinal", () => (proved = true));
  await client.connect();
  const refusal = !(proved as boolean) && refusalOf("none", false, rules);
  if (refusal) throw refusal;
}

function refusalOf(method: string, bound: boolean, rules: LoginRules): Error | undefined {
  const { methods, boundToChannel } = rules;
  const allowed = methods?.[0]?.startsWith("!")
    ? !methods.includes(`!${method}`)
    : (methods?.includes(method) ?? true);
  if (allowed && (bound || !boundToChannel)) return undefined;
  const asked = method === "none" ? "no password" : `a login by ${method}`;
  const rule = allowed ? "channel_binding=require" : `require_auth=${String(methods)}`;
  const message =
    `Postgres asks for ${asked}, which ${rule} forbids. Check the host, and its pg_hba.conf` +
    (allowed ? ": binding needs scram-sha-256 over TLS" : "");
  // The SQLSTATE of a login that Postgres refuses: waiting mends neither.
  return Object.assign(new Error(message), { code: "28000" });
}
