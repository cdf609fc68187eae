// The services of docker-compose.yml as local processes, with the file's commands, variables, health
// checks and order. Only the addresses change: each port of each service becomes a free one here.
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { Postgres, sql } from "../../test/support/postgres.js";
import { ROOT } from "../../test/support/programs.js";
import { freePort, launch, run, tempDirectory, until } from "../../test/support/resources.js";
import { BIN, ENV } from "../../test/support/ticketd.js";
import { portsOf, services } from "./compose-file.js";

/** What the image has on its PATH. */
const PROGRAMS = { ticketd: [process.execPath, BIN], node: [process.execPath], sh: ["sh"] };

/** A PATH on which a shell finds `ticketd`. */
function shellPath() {
  const directory = tempDirectory();
  const script = `#!/bin/sh\nexec "${process.execPath}" "${BIN}" "$@"\n`;
  writeFileSync(join(directory, "ticketd"), script, { mode: 0o755 });
  return `${directory}${delimiter}${ENV.PATH}`;
}

/** Does what the Postgres image does with its variables. */
async function postgresFor({ environment }) {
  const { POSTGRES_USER: user, POSTGRES_PASSWORD: password, POSTGRES_DB: database } = environment;
  const postgres = await Postgres.create();
  // The fixture has a role of its own, whose name the file may want.
  await sql(postgres.adminUrl, "ALTER ROLE ticketd RENAME TO fixture");
  await sql(postgres.adminUrl, `CREATE ROLE "${user}" LOGIN PASSWORD '${password}'`);
  await sql(postgres.adminUrl, `CREATE DATABASE "${database}" OWNER "${user}"`);
  return {
    ports: { 5432: postgres.port },
    url: `postgres://${user}:${password}@127.0.0.1:${postgres.port}/${database}`,
    start: () => postgres.start(),
    kill: () => postgres.stop("immediate"),
  };
}

async function processFor(name, parts) {
  const { entrypoint = ["ticketd"], command = [], environment, healthcheck } = services[name];
  const ports = {};
  const PATH = shellPath();
  for (const { target } of portsOf(name)) ports[target] = await freePort();
  const local = (text) =>
    text.replace(/([\w.-]+):(\d+)/g, (address, host, port) => {
      const mapped = (["0.0.0.0", "127.0.0.1"].includes(host) ? ports : parts[host]?.ports)?.[port];
      return mapped ? `127.0.0.1:${mapped}` : address;
    });
  const execute = (how, [program, ...args]) => {
    const own = Object.entries(environment).map(([variable, value]) => [variable, local(value)]);
    const [file, ...first] = PROGRAMS[program];
    return how(file, [...first, ...args.map(local)], {
      cwd: ROOT,
      env: { ...ENV, PATH, ...Object.fromEntries(own) },
    });
  };
  let running;
  return {
    ports,
    async start() {
      running = execute(launch, [...entrypoint, ...command]);
      const isHealthy = async () => (await execute(run, healthcheck.test.slice(1))).code === 0;
      if (healthcheck) await until(() => !running.alive || isHealthy(), 60_000);
      const isOneShot = portsOf(name).length === 0;
      if (isOneShot ? (await running.exited) === 0 : running.alive) return;
      throw new Error(`${name} failed:\n${running.stderr}`);
    },
    kill: () => running.child.kill("SIGKILL") && running.exited,
    signal: (signal) => running.child.kill(signal),
  };
}

/** `fillVolumes` gets a function from a database's service to its URL, before any other service starts. */
export async function startLocal(fillVolumes) {
  const parts = {};
  const each = (act) => Promise.all(Object.keys(services).map(act));
  await each(async (name) => {
    const isPostgres = services[name].image?.startsWith("postgres:");
    parts[name] = await (isPostgres ? postgresFor(services[name]) : processFor(name, parts));
  });
  await fillVolumes?.((name) => parts[name].url);
  const started = {};
  const start = (name) =>
    (started[name] ??= Promise.all(Object.keys(services[name].depends_on ?? {}).map(start)).then(
      parts[name].start,
    ));
  await each(start);

  const frozen = new Set();
  return {
    addressOf: (name) => `127.0.0.1:${parts[name].ports[portsOf(name)[0].target]}`,
    kill: (name) => parts[name].kill(),
    freeze: (name) => frozen.add(name) && parts[name].signal("SIGSTOP"),
    mend: (name) => (frozen.delete(name) ? parts[name].signal("SIGCONT") : parts[name].start()),
  };
}
