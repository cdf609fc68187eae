// What a database URL's parameters do on a real Postgres, and Postgres as a node that is unfit.
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { once } from "node:events";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { remoteDatabase } from "../../server/postgres/remote.js";
import { warningOf } from "../../server/postgres/url.js";
import { Fleet } from "../support/fleet.js";
import { Postgres, sql } from "../support/postgres.js";
import { installed, programs } from "../support/programs.js";
import { defer, mustRun, tempDirectory, until } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";

/** Why the login fails, or "in". */
const logIn = (url) =>
  remoteDatabase(url)
    .connect()
    .then(
      (session) => session.close() ?? "in",
      (error) => error.message,
    );

test.each(["require_auth=scram-sha-256", "require_auth=!password", "channel_binding=require"])(
  "with %s, a host that asks for the password in the clear never gets it",
  async (rule) => {
    let received = "";
    const host = createServer((socket) => {
      socket.once("data", () => socket.write(Buffer.from("R\0\0\0\x08\0\0\0\x03", "latin1")));
      socket.on("data", (bytes) => (received += bytes)).on("close", () => host.emit("left"));
    });
    await once(host.listen(0, "127.0.0.1"), "listening");
    defer(() => host.close());
    const left = once(host, "left");
    const url = `postgres://app:hunter2@127.0.0.1:${host.address().port}/ids`;
    expect(await logIn(`${url}?sslmode=disable&${rule}`)).toContain(`which ${rule} forbids`);
    await left;
    expect(received).toContain("app");
    expect(received).not.toContain("hunter2");
  },
);

describe.skipIf(!programs.postgres || !programs.openssl)("on Postgres", () => {
  let postgres, authority;
  beforeAll(async () => {
    postgres = await Postgres.create();
    authority = await postgres.secure();
  });

  test("Neon's usual URL logs in, and gets no warning, as the binding proves the host", async () => {
    const url = `${postgres.url}?sslmode=require&channel_binding=require`;
    expect([await logIn(url), warningOf(url)]).toEqual(["in", undefined]);
  });

  test("a login that is not bound, or is by another method, is refused", async () => {
    const { url, adminUrl } = postgres;
    expect(await logIn(`${url}?require_auth=md5,scram-sha-256`)).toBe("in");
    expect(await logIn(`${url}?require_auth=md5`)).toMatch(/scram-sha-256, which require_auth=md5/);
    expect(await logIn(`${url}?sslmode=disable&channel_binding=require`)).toMatch(/over TLS/);
    expect(await logIn(`${adminUrl}?channel_binding=require`)).toMatch(/asks for no password/);
    expect(await logIn(`${adminUrl}?require_auth=none`)).toBe("in");
  });

  test("sslcrl refuses a certificate once it is revoked", async () => {
    const cwd = tempDirectory();
    writeFileSync(join(cwd, "index"), "");
    writeFileSync(
      join(cwd, "ca.cnf"),
      "[ca]\ndefault_ca=a\n[a]\ndatabase=index\ndefault_md=sha256",
    );
    const signer = ["-config", "ca.cnf", "-cert", authority];
    const key = authority.replace("cert.pem", "key.pem");
    const ca = (...args) =>
      mustRun("openssl", ["ca", ...signer, "-keyfile", key, ...args], { cwd });
    const list = () => ca("-gencrl", "-crldays", "1", "-out", "crl.pem");
    const url = `${postgres.url}?sslrootcert=${authority}&sslcrl=${join(cwd, "crl.pem")}`;
    await list();
    expect(readFileSync(join(cwd, "crl.pem"), "utf8")).toContain("X509 CRL");
    expect(await logIn(url)).toBe("in");
    await ca("-revoke", authority);
    await list();
    expect(await logIn(url)).toMatch(/revoked/);
  });

  test("init goes to the database that dbname names", async () => {
    const other = await postgres.createDatabase("other");
    expect((await ticketd(["init", "--db", `${postgres.url}?dbname=other`])).code).toBe(0);
    const schemas = (url) => sql(url, "SELECT FROM pg_namespace WHERE nspname = 'ticketd'");
    expect([await schemas(postgres.url), await schemas(other)]).toEqual([[], [{}]]);
  });

  test("a node that ALTER DATABASE made read-only returns after RESET", async () => {
    const fleet = await Fleet.within([postgres]);
    const name = new URL(fleet.urls[0]).pathname.slice(1);
    const alter = (how) => sql(postgres.adminUrl, `ALTER DATABASE ${name} ${how}`);
    await alter("SET default_transaction_read_only = on");
    const { client } = await fleet.serve({}, { timeoutMs: 500 });
    await expect(client.next("orders")).rejects.toThrow();
    await alter("RESET default_transaction_read_only");
    expect(await until(() => client.next("orders"))).toBeTypeOf("bigint");
  });
});

test("init on Postgres 12 says what it needs, and writes nothing", async (context) => {
  const { url } = await Postgres.create({}, installed("postgresql=12", context));
  const { code, stderr } = await ticketd(["init", "--db", url]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/Postgres 12.*needs 13 or later/)]);
  expect(stderr).not.toContain("safe to run");
  expect(await sql(url, "SELECT FROM pg_namespace WHERE nspname = 'ticketd'")).toEqual([]);
});
