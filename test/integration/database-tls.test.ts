// Links to a Postgres whose certificate a private authority signed.
import { chmodSync, chownSync, copyFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { selfSigned } from "../support/certificates.js";
import { connect } from "../support/fleet.js";
import { ownedDirectory, Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { mustTicketd, ServerProcess, ticketd } from "../support/ticketd.js";

describe.skipIf(!programs.postgres || !programs.openssl)("a private authority", () => {
  let url, authority;
  beforeAll(async () => {
    const { certFile, keyFile } = await selfSigned("db");
    const directory = ownedDirectory();
    const { uid, gid } = statSync(directory);
    const [ssl_cert_file, ssl_key_file] = [certFile, keyFile].map((file) => {
      const copy = join(directory, basename(file));
      copyFileSync(file, copy);
      chownSync(copy, uid, gid);
      chmodSync(copy, 0o600);
      return copy;
    });
    ({ url } = await Postgres.create({ ssl: "on", ssl_cert_file, ssl_key_file }));
    authority = certFile;
    await mustTicketd(["init", "--db", url]);
  });

  const list = (query, env) => ticketd(["node", "list", "--db", `${url}?${query}`], { env });

  test("sslmode=require connects, and a server warns once, in JSON", async () => {
    const server = await ServerProcess.start(["serve", "--db", `${url}?sslmode=require`]);
    expect(await connect(server).next()).toBeTypeOf("bigint");
    await server.reload();
    const lines = server.log
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(lines.filter(({ msg }) => /not verified/.test(msg))).toMatchObject([{ level: "warn" }]);
    const { code, stderr } = await list("sslmode=require");
    expect([code, stderr.match(/not verified/g)?.length]).toEqual([0, 1]);
  });

  test("verify-full needs the authority, which PGSSLROOTCERT can name", async () => {
    expect((await list("sslmode=verify-full")).code).toBe(1);
    expect((await list("sslrootcert=system")).code).toBe(1);
    expect(await list("sslmode=verify-full", { PGSSLROOTCERT: authority })).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining("warning"),
    });
  });
});
