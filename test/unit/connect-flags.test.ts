import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { clientOptionsOf, CONNECT_FLAGS } from "../../server/cli/input/connect.js";
import { SERVER_FLAGS } from "../../server/cli/commands/serve.js";
import { command } from "../../server/cli/input/usage.js";
import { tidyVariables } from "../../server/cli/input/variables.js";
import { tempDirectory } from "../support/resources.js";

afterEach(() => vi.unstubAllEnvs());

function flagsOf(flags, variables, args = []) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(`TICKETD_${name}`, value);
  const program = command("ticketd", { description: "", flags });
  tidyVariables(program);
  return program.parse(args, { from: "user" }).opts();
}

const optionsOf = (...given) => clientOptionsOf(flagsOf(CONNECT_FLAGS, ...given));

test.each(["false", "0", "No", "OFF\r", '"false"', ""])("TICKETD_TLS=%j is off", (TLS) => {
  expect(optionsOf({ TLS }).tls).toBe(false);
  expect(optionsOf({ TLS }, ["--tls"]).tls).toBeTruthy();
});

test.each(["true", "1", "required"])("TICKETD_TLS=%j is on", (TLS) => {
  expect(optionsOf({ TLS }).tls).toBeTruthy();
});

test("an empty variable is unset, unless it protects a server", () => {
  const empty = { DATACENTER: "", LOG_LEVEL: " ", ADMIN_TOKEN: "", TLS_CLIENT_CA: "" };
  const flags = flagsOf(SERVER_FLAGS, empty);
  expect(flags).toMatchObject({ logLevel: "info", adminToken: [], tlsClientCa: "" });
  expect(flags.datacenter).toBeUndefined();
});

test("variables keep neither the quotes nor the CR of a file of variables", () => {
  const variables = { SERVER: '"a:1; b:2"\r', TIMEOUT: "'3s'", TOKEN: '"Bearer s3cret-A"\r' };
  expect(optionsOf(variables)).toMatchObject({
    servers: ["a:1", "b:2"],
    timeoutMs: 3000,
    token: "s3cret-A",
  });
});

test("fallback servers are a list, as servers are", () => {
  expect(optionsOf({ FALLBACK_SERVER: "far-a:1, far-b:2" })).toMatchObject({
    fallbackServers: ["far-a:1", "far-b:2"],
  });
});

test("a server's name turns TLS on", () => {
  const args = ["--tls-server-name", "ids.internal", "--cluster-id", " 7F "];
  expect(optionsOf({}, args)).toMatchObject({
    tls: { servername: "ids.internal" },
    clusterId: "7f",
  });
});

test.each(["--tls-ca", "--tls-cert", "--tls-key", "--token-file"])(
  "an empty file for %s is refused",
  (flag) => {
    const path = join(tempDirectory(), "empty");
    writeFileSync(path, "");
    expect(() => optionsOf({}, [flag, path])).toThrow(`${flag}: ${path} is empty`);
  },
);
