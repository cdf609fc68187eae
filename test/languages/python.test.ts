// The Python library's tests that need Postgres. unit-tests.sh runs them all on SQLite.
import { expect, test } from "vitest";
import { Postgres } from "../support/postgres.js";
import { mustRun } from "../support/resources.js";
import { at, BARE_ENV, inVenv } from "./built.js";

test("Django and SQLAlchemy do with ticketd's IDs what they do with Postgres's own", async () => {
  const { url } = await Postgres.create({ fsync: "off" });
  const files = ["tests/test_django.py", "tests/test_sqlalchemy.py"];
  const output = await mustRun(inVenv("pytest"), ["-q", "-p", "no:cacheprovider", ...files], {
    cwd: at("sdk/python"),
    env: { ...BARE_ENV, POSTGRES_URL: url },
  });
  expect(output).toMatch(/^\d+ passed in /m);
}, 120_000);
