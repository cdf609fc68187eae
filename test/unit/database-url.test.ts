import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { addressOf, clientConfigOf, warningOf } from "../../server/postgres/url.js";
import { tempDirectory } from "../support/resources.js";

const URL = "postgres://app:hunter2@db-a/ids";

function authority(text = "AUTHORITY") {
  const path = join(tempDirectory(), "ca.pem");
  writeFileSync(path, text);
  return path;
}

function checksOf(url) {
  const { ssl } = clientConfigOf(url);
  if (!ssl) return "plain";
  if (ssl.rejectUnauthorized === false) return "nothing";
  return `${ssl.ca ? "own" : "public"} authority${ssl.checkServerIdentity ? "" : " and name"}`;
}

afterEach(() => vi.unstubAllEnvs());

test.each([
  ["", "plain"],
  ["sslmode=disable", "plain"],
  ["ssl=false", "plain"],
  ["sslmode=require", "nothing"],
  ["sslmode=Require&uselibpqcompat=true", "nothing"],
  ["sslmode=prefer", "nothing"],
  ["ssl=no-verify", "nothing"],
  ["sslmode=require&sslrootcert=CA", "own authority"],
  ["sslmode=verify-ca&sslrootcert=CA", "own authority"],
  ["sslmode=verify-full&sslrootcert=CA", "own authority and name"],
  ["sslrootcert=CA", "own authority and name"],
  ["sslmode=verify-ca", "public authority and name"],
  ["sslmode=verify_full", "public authority and name"],
  ["ssl=true", "public authority and name"],
  ["sslrootcert=system", "public authority and name"],
  ["sslmode=require&sslrootcert=system", "public authority and name"],
])("?%s verifies: %s", (query, checks) => {
  const url = `${URL}?${query.replace("CA", authority())}`;
  expect(checksOf(url)).toBe(checks);
  expect(warningOf(url)).toEqual(
    checks === "nothing" ? expect.stringMatching(/db-a:5432\/ids .* not verified/) : undefined,
  );
});

test("psql's variables count where the URL is silent", () => {
  vi.stubEnv("PGSSLROOTCERT", authority());
  expect(checksOf(`${URL}?sslmode=verify-full`)).toBe("own authority and name");
  expect([checksOf(URL), warningOf(URL)]).toEqual([
    "plain",
    expect.stringMatching(/not encrypted/),
  ]);
  vi.stubEnv("PGSSLMODE", "require");
  expect([checksOf(URL), checksOf(`${URL}?sslmode=disable`)]).toEqual(["own authority", "plain"]);
});

test("reads the authority anew at each call, and refuses an empty one", () => {
  const path = authority("old");
  const url = `${URL}?sslrootcert=${path}`;
  expect(clientConfigOf(url).ssl.ca).toBe("old");
  writeFileSync(path, "new");
  expect(clientConfigOf(url).ssl.ca).toBe("new");
  writeFileSync(path, "");
  expect(() => clientConfigOf(url)).toThrow(/sslrootcert: .* is empty/);
  rmSync(path);
  expect(() => clientConfigOf(url)).toThrow(/sslrootcert: .*ENOENT/);
  expect(warningOf(url)).toBeUndefined();
});

test("passes Postgres's parameters on", () => {
  const query = "options=-c%20work_mem%3D1MB&port=6432";
  expect(clientConfigOf(`postgres://app:p%40ss@[::1]/ids?${query}`)).toEqual({
    ...{ user: "app", password: "p@ss", host: "::1", port: 6432, database: "ids" },
    ...{ options: "-c work_mem=1MB", ssl: false },
  });
  expect(addressOf("postgres://[::1]/ids")).toBe("[::1]:5432/ids");
  expect(addressOf("postgres:///ids?host=/run/postgresql")).toBe("/run/postgresql:5432/ids");
});

test("dbname wins over the path, as in psql", () => {
  expect(addressOf(`${URL}?dbname=other`)).toBe("db-a:5432/other");
});

test("honours the parameters for time, keep-alive and the version of TLS", () => {
  const query = "connect_timeout=15&keepalives_idle=30&ssl=true&ssl_min_protocol_version=TLSv1.3";
  expect(clientConfigOf(`${URL}?${query}`)).toMatchObject({
    ...{ connectionTimeoutMillis: 15_000, keepAlive: true, keepAliveInitialDelayMillis: 30_000 },
    ssl: { minVersion: "TLSv1.3" },
  });
});

test("psql's variables for the login count too", () => {
  vi.stubEnv("PGCHANNELBINDING", "require");
  vi.stubEnv("PGREQUIREAUTH", "scram-sha-256");
  expect(clientConfigOf(URL).login).toEqual({ boundToChannel: true, methods: ["scram-sha-256"] });
});

test.each([
  ["postgres://db-a/ids&password=hunter2", /Put "\?" before/],
  ["postgres://db-a/ids;password=hunter2", /Put "\?" before/],
  ["postgres://db-a&password=hunter2", /Put "\?" before/],
  ["postgres://db-a/ids?user=app?password=hunter2", /Put "\?" before/],
  ["postgres://db-a/ids?sslmode=verify-full,postgres://db-b/ids", /second URL/],
  ["postgres://app:hunter2/x@db-a/ids", /Percent-encode/],
  ["postgres://app:hunter2", /must have the form/],
  ["postgres://db-a,db-b/ids", /names one host/],
  [`${URL}?sslMode=require`, /parameter sslMode, .* Did you mean sslmode\?/],
  [`${URL}?max=900`, /parameter max, .* Remove it/],
  [`${URL}?connectionString=x`, /parameter connectionString/],
  [`${URL}?hostaddr=10.0.0.1`, /parameter hostaddr/],
  [`${URL}?service=ids`, /parameter service/],
  [`${URL}?gssencmode=require`, /gssencmode must be disable or prefer/],
  [`${URL}?target_session_attrs=standby`, /target_session_attrs must be/],
  [`${URL}?channel_binding=required`, /channel_binding must be require, prefer or disable/],
  [`${URL}?require_auth=md5,!password`, /require_auth must be/],
  [`${URL}?sslmode=require&sslcrl=revoked.pem`, /sslcrl needs a link that is verified/],
  ["postgres://db-a/ids?password=x&hunter2", /Percent-encode any "&"/],
])("refuses %s, and shows no password", (url, message) => {
  expect(() => addressOf(url)).toThrow(message);
  expect(() => addressOf(url)).not.toThrow(/hunter2/);
});
