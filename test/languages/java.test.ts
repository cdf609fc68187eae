// What only the JVM has: Spring Boot, and classes to load.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Driver } from "../conformance/driver.js";
import { selfSigned } from "../support/certificates.js";
import { Fleet } from "../support/fleet.js";
import { sql } from "../support/postgres.js";
import { run, tempDirectory } from "../support/resources.js";
import { at, BARE_ENV, BRIEF_JVM } from "./built.js";
import { INVOICES } from "./samples.js";

const TOKEN = "the-token-of-the-shop-0123456789";

let fleet, secure, folder;
beforeAll(async () => {
  fleet = await Fleet.start({ nodes: 1, servers: 1, sequences: ["orders", INVOICES] });
  const [own, caller] = await Promise.all([selfSigned("server"), selfSigned("caller")]);
  folder = tempDirectory();
  const files = { ca: own.certFile, cert: caller.certFile, key: caller.keyFile };
  for (const [name, file] of Object.entries(files)) cpSync(file, join(folder, `${name}.pem`));
  writeFileSync(join(folder, "token"), TOKEN);
  secure = await fleet.addServer([
    ...["--tls-cert", own.certFile, "--tls-key", own.keyFile, "--tls-client-ca", caller.certFile],
    ...["--token-file", join(folder, "token")],
  ]);
});

test.for([
  [
    "its SSL bundle",
    () => ({
      SPRING_PROFILES_ACTIVE: "production",
      CERTIFICATES: folder,
      TICKETD_SERVERS: secure.address,
    }),
  ],
  [
    "a client of Hibernate's own, and PEM files",
    () => ({
      TICKETD_SERVERS: secure.address,
      TICKETD_TLS_CA: join(folder, "ca.pem"),
      TICKETD_TLS_CERT: join(folder, "cert.pem"),
      TICKETD_TLS_KEY: join(folder, "key.pem"),
      SPRING_JPA_PROPERTIES_TICKETD_CLUSTER_ID: fleet.client.clusterId,
    }),
  ],
])("the Spring example runs with a token and TLS, by %s", async ([, settings]) => {
  const url = await fleet.nodes[0].createDatabase();
  const { host, pathname, username, password } = new URL(url);
  const env = {
    ...BARE_ENV,
    SPRING_DATASOURCE_URL: `jdbc:postgresql://${host}${pathname}`,
    SPRING_DATASOURCE_USERNAME: username,
    SPRING_DATASOURCE_PASSWORD: password,
    TICKETD_TOKEN: TOKEN,
    TICKETD_CLUSTER_ID: fleet.client.clusterId,
    ...settings(),
  };
  const jar = at("examples/spring/target/shop.jar");
  const { code, stdout, stderr } = await run("java", [...BRIEF_JVM, "-jar", jar], { env });
  expect(code, stdout + stderr).toBe(0);
  expect(stdout + stderr).not.toContain(TOKEN);
  const { key, text } = await fleet.client.lastNumber("invoices");
  expect(stdout).toContain(`Purchase ${key} has invoice ${text}`);
  expect(await sql(url, "SELECT id::text, invoice FROM purchase")).toEqual([
    { id: key, invoice: text },
  ]);
});

test("a JVM loads gRPC as it makes its first client, and not within the first call's timeout", async () => {
  const log = join(tempDirectory(), "classes");
  const driver = new Driver("Java", { JAVA_TOOL_OPTIONS: `-Xlog:class+load:file=${log}` });
  const loaded = () => readFileSync(log, "utf8").split("\n").length;
  await driver.call("close");
  const atStart = loaded();
  await driver.open(fleet.servers[0], { timeoutMs: 60_000 });
  const beforeCall = loaded();
  await driver.assign("invoices", "first", { scope: "loading" });
  expect((loaded() - beforeCall) / (loaded() - atStart)).toBeLessThan(0.15);
});
