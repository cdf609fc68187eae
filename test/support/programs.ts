// The programs that some tests need, beyond Node.
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const within = (parent, child) =>
  existsSync(parent)
    ? readdirSync(parent)
        .reverse()
        .map((name) => join(parent, name, child))
    : [];

const DIRECTORIES = [
  ...(process.env.PATH ?? "").split(delimiter),
  join(ROOT, ".tools/bin"),
  "/usr/sbin",
  ...within("/usr/lib/postgresql", "bin"),
  ...within("/usr/lib", "faketime"),
];

const find = (file) => DIRECTORIES.map((directory) => join(directory, file)).find(existsSync);

const NEEDS = {
  postgres: ["initdb", "Postgres, failover and faults", "apt-get install postgresql"],
  pgbouncer: ["pgbouncer", "PgBouncer", "apt-get install pgbouncer"],
  faketime: ["libfaketimeMT.so.1", "clock steps in a process", "apt-get install faketime"],
  openssl: ["openssl", "TLS", "apt-get install openssl"],
  grpcurl: ["grpcurl", "grpcurl", "micromamba create -p .tools -c conda-forge grpcurl"],
  script: ["script", "questions on a terminal", "apt-get install bsdutils"],
  promtool: ["promtool", "the alerts and the dashboard", "apt-get install prometheus"],
  nginx: ["nginx", "nginx before the servers", "apt-get install nginx"],
  haproxy: ["haproxy", "a TCP balancer before the servers", "apt-get install haproxy"],
  chromium: ["chromium", "the status page in a browser", "apt-get install chromium"],
};

/** The path of each, or undefined. */
export const programs = {
  ...Object.fromEntries(Object.entries(NEEDS).map(([name, [file]]) => [name, find(file)])),
  redis: find("redis-server"),
  h2load: find("h2load"),
  etcd: find("etcd"),
};

/** A flag of Node. The embedded node is WebAssembly, and a test ends before optimizing it has paid. */
export const BRIEF_WASM = "--wasm-tiering-budget=100000000";

/** The variables that give a process a wall clock of its own. */
export const FAKETIME = { LD_PRELOAD: programs.faketime, FAKETIME_DONT_FAKE_MONOTONIC: "1" };

/**
 * The folder of a package of conda-forge, such as `nodejs=20`, where `.ci/run` installs it. Without
 * it the test is skipped, or fails under CI.
 */
export function installed(spec, { skip }) {
  const folder = `.tools/${spec.replace("=", "-")}`;
  if (existsSync(join(ROOT, folder))) return join(ROOT, folder);
  const cure = `${spec} was not found. Try: micromamba create -p ./${folder} -c conda-forge ${spec}`;
  if (process.env.CI === "true") throw new Error(cure);
  skip(cure);
}

export function postgresProgram(name) {
  if (!programs.postgres) throw new Error(`Postgres is not installed. Try: ${NEEDS.postgres[2]}`);
  return join(dirname(realpathSync(programs.postgres)), name);
}

/** A line for each kind of test that cannot run here. */
export function skipped() {
  return Object.entries(NEEDS)
    .filter(([name]) => !programs[name])
    .map(([, [file, what, cure]]) => `the tests of ${what}: ${file} was not found. Try: ${cure}`);
}
