// pg has no public way to see which login Postgres asks for, so server/postgres/login.ts listens to
// events that it does not document. These tests fail if a new pg renames one, or answers before it.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PgConnection } from "../../server/postgres/connection.js";
import { clientConfigOf } from "../../server/postgres/url.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { defer } from "../support/resources.js";

/** What follows the length in Postgres's request for each method. */
const REQUESTS = {
  password: "\0\0\0\x03",
  md5: "\0\0\0\x05salt",
  "scram-sha-256": "\0\0\0\x0aSCRAM-SHA-256\0\0",
};
const METHODS = Object.keys(REQUESTS);

function logIn(url) {
  const connection = new PgConnection(clientConfigOf(url));
  return connection.connect().finally(() => connection.close());
}

test.each(METHODS)("a forbidden request for %s gets no answer", async (method) => {
  const received = [];
  const host = createServer((socket) => {
    const length = String.fromCharCode(4 + REQUESTS[method].length);
    socket.once("data", () => socket.write(`R\0\0\0${length}${REQUESTS[method]}`, "latin1"));
    socket.on("data", (bytes) => received.push(bytes)).on("close", () => host.emit("left"));
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  defer(() => host.close());
  const left = once(host, "left");
  const url = `postgres://app:hunter2@127.0.0.1:${host.address().port}/ids?require_auth=!${method}`;
  await expect(logIn(url)).rejects.toThrow(`a login by ${method}, which`);
  await left;
  // The first message has its own length at its start.
  const bytes = Buffer.concat(received);
  expect(bytes).toHaveLength(bytes.readInt32BE());
});

test.skipIf(!programs.postgres)("each method that Postgres asks for is told apart", async () => {
  const postgres = await Postgres.create();
  const rules = METHODS.map((method) => `host all "${method}" 127.0.0.1/32 ${method}\n`);
  for (const method of METHODS) {
    await sql(
      postgres.adminUrl,
      `SET password_encryption = '${method === "md5" ? "md5" : "scram-sha-256"}';
       CREATE ROLE "${method}" LOGIN PASSWORD 'hunter2'`,
    );
  }
  rules.push("host all postgres 127.0.0.1/32 trust\n");
  writeFileSync(join(postgres.data, "pg_hba.conf"), rules.join(""));
  await postgres.stop();
  await postgres.start();
  for (const method of METHODS) {
    const url = `postgres://${method}:hunter2@127.0.0.1:${postgres.port}/postgres`;
    await logIn(`${url}?require_auth=${method}`);
    await expect(logIn(`${url}?require_auth=none`)).rejects.toThrow(`a login by ${method}, which`);
  }
});
