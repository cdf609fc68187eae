// Secrets that were given in the usual places, or in the wrong one, and where they must not show.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { Auth } from "../../server/api/auth.js";
import { Calls } from "../../server/api/calls.js";
import { connect, Fleet } from "../support/fleet.js";
import { recordingLog } from "../support/in-process.js";
import { PASSWORD, Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { ServerProcess, ticketd } from "../support/ticketd.js";

const SECRET = "9f8e7d6c5b4a39281706";

test.each(["--tls-cert", "--tls-ca"])(
  "%s quotes no PEM that is given as its path",
  async (flag) => {
    const { code, stderr } = await ticketd([
      "status",
      flag,
      `-----BEGIN PRIVATE KEY-----\n${SECRET}`,
    ]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("Give a file's path")]);
    expect(stderr).not.toContain(SECRET);
  },
);

test("the log of an unexpected error has its stack, and none of its fields", () => {
  const log = recordingLog();
  const error = Object.assign(new Error("it broke"), { detail: `Failing row contains ${SECRET}` });
  new Calls(new Auth({}), log, () => undefined).failure(error);
  expect(JSON.stringify(log.lines)).toContain("secrets.test.ts");
  expect(JSON.stringify(log.lines)).not.toContain(SECRET);
});

describe.skipIf(!programs.postgres || process.platform !== "linux")("a server", () => {
  test("takes the tokens and passwords of its flags off the process list", async () => {
    const { urls } = await Fleet.within([await Postgres.create()], { sequences: [] });
    const tokens = ["--token", `${SECRET}a`, `--admin-token=${SECRET}b`];
    const server = await ServerProcess.start(["serve", "--db", urls[0], ...tokens]);
    const listed = readFileSync(`/proc/${server.running.child.pid}/cmdline`, "utf8");
    expect(listed).toMatch(/serve.--db.postgres:\/\/ticketd:/);
    expect(listed).not.toMatch(new RegExp(`${SECRET}|${PASSWORD}`));
    expect(await connect(server, { token: `${SECRET}a` }).next()).toBeTypeOf("bigint");
  });
});
