import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chownSync, existsSync, readFileSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { selfSigned } from "./certificates.js";
import { FAKETIME, postgresProgram } from "./programs.js";
import { defer, freePort, launch, mustRun, tempDirectory, until } from "./resources.js";

/** Postgres refuses to run as root. */
const NOBODY = 65534;
const OWNER = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY, cwd: "/" } : {};
const SIGNALS = { fast: "SIGINT", immediate: "SIGQUIT" };

export const PASSWORD = "s3cret-of-the-tests";

export function ownedDirectory(parent) {
  const directory = tempDirectory(parent);
  if (OWNER.uid) chownSync(directory, NOBODY, NOBODY);
  return directory;
}

/** Where a run of the tests keeps its data directories. A script, such as a benchmark, has none. */
const HOME = process.env.TEST_POSTGRES_HOME;

/**
 * Makes that folder, with a template that saves each test its `initdb`. It is in memory if there is
 * room: no test cuts the power, and a disk takes a second to delete one data directory.
 */
export async function makeHome() {
  const { bavail = 0, bsize = 0 } = existsSync("/dev/shm") ? statfsSync("/dev/shm") : {};
  const home = ownedDirectory(bavail * bsize > 4e9 ? "/dev/shm" : undefined);
  await initdb(postgresProgram, join(home, "template"));
  process.env.TEST_POSTGRES_HOME = home;
}

async function initdb(program, data) {
  const flags = ["-U", "postgres", "--no-sync", "--no-locale", "-E", "UTF8", "--wal-segsize=1"];
  await mustRun(program("initdb"), ["-D", data, "-A", "trust", ...flags], OWNER);
  const rules = ["all ticketd 127.0.0.1/32 password", "all,replication all 127.0.0.1/32 trust"];
  writeFileSync(join(data, "pg_hba.conf"), rules.map((rule) => `host ${rule}\n`).join(""));
}

/**
 * ticketd tells one Postgres from another by its system identifier, so the copy gets its own. That
 * is the first field of pg_control, and pg_resetwal mends the checksum and the WAL to match.
 */
async function copyTemplate(data) {
  await mustRun("cp", ["-a", join(HOME, "template"), data]);
  writeFileSync(join(data, "global/pg_control"), randomBytes(7), { flag: "r+" });
  await mustRun(postgresProgram("pg_resetwal"), ["--force", data], OWNER);
}

/** Root gets a copy, since the checkout may lie where nobody else can read. */
async function programsIn(installation) {
  const folder = OWNER.uid ? ownedDirectory() : installation;
  if (OWNER.uid) await mustRun("cp", ["-a", "bin", "lib", "share", folder], { cwd: installation });
  return (name) => join(folder, "bin", name);
}

export const launchUnprivileged = (command, args) => launch(command, args, OWNER);

/** Runs statements on a connection of their own, and returns the rows. */
export async function sql(url, text, values) {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 5000 });
  await client.on("error", () => {}).connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** A connection that stays open until the test ends. */
export async function openClient(url) {
  const client = new pg.Client(url);
  await client.on("error", () => {}).connect();
  defer(() => client.end());
  return client;
}

/** A Postgres process. `url` is a database that belongs to a role which is no superuser. */
export class Postgres {
  directory = ownedDirectory(HOME);
  data = join(this.directory, "data");
  #running;
  #frozen = [];
  #databases = 0;

  constructor(port, settings, program) {
    this.program = program;
    this.port = port;
    this.settings = settings;
    this.url = this.urlOf("ids");
    this.adminUrl = `postgres://postgres@127.0.0.1:${port}/postgres`;
  }

  /** `installation` is the folder of another Postgres than the machine's. */
  static async create(settings = {}, installation) {
    const program = installation ? await programsIn(installation) : postgresProgram;
    const postgres = new Postgres(await freePort(), settings, program);
    await (HOME && !installation ? copyTemplate(postgres.data) : initdb(program, postgres.data));
    await postgres.start();
    await sql(postgres.adminUrl, `CREATE ROLE ticketd LOGIN PASSWORD '${PASSWORD}'`);
    await postgres.createDatabase("ids");
    return postgres;
  }

  get up() {
    return Boolean(this.#running?.alive);
  }

  get log() {
    return this.#running.stderr;
  }

  urlOf(database, port = this.port) {
    return `postgres://ticketd:${PASSWORD}@127.0.0.1:${port}/${database}`;
  }

  async createDatabase(name = `db${++this.#databases}`) {
    await sql(this.adminUrl, `CREATE DATABASE ${name} OWNER ticketd`);
    return this.urlOf(name);
  }

  /** `clock` puts its wall clock that many seconds ahead. */
  async start(settings, { clock } = {}) {
    if (this.up) return;
    const major = parseInt(readFileSync(join(this.data, "PG_VERSION"), "utf8"));
    const hasSyncfs = process.platform === "linux" && major >= 14;
    const all = {
      port: this.port,
      listen_addresses: "127.0.0.1",
      unix_socket_directories: "",
      shared_buffers: "16MB",
      max_connections: 400,
      // The default syncs every file one by one after a crash.
      ...(hasSyncfs && { recovery_init_sync_method: "syncfs" }),
      ...this.settings,
      ...settings,
    };
    const flags = Object.entries(all).flatMap(([name, value]) => ["-c", `${name}=${value}`]);
    const env = clock && { ...process.env, ...FAKETIME, FAKETIME: `+${clock}` };
    const running = launch(this.program("postgres"), ["-D", this.data, ...flags], {
      ...OWNER,
      env,
    });
    this.#running = running;
    defer(() => running === this.#running && this.stop("immediate"));
    await until(() => !running.alive || sql(this.adminUrl, "SELECT 1"), 60_000);
    if (!running.alive) throw new Error(`Postgres did not start:\n${running.stderr}`);
  }

  /** Changes a setting for open connections too, and resolves once new ones have it. */
  async set(name, value) {
    await sql(this.adminUrl, `ALTER SYSTEM SET ${name} = '${value}'`);
    await sql(this.adminUrl, "SELECT pg_reload_conf()");
    await until(async () => (await sql(this.adminUrl, `SHOW ${name}`))[0][name] === value);
  }

  /** Offers TLS and asks for SCRAM, as a hosted Postgres does. Returns its authority's file. */
  async secure() {
    const { cert, key, certFile } = await selfSigned("postgres");
    for (const [name, pem] of Object.entries({ "server.crt": cert, "server.key": key })) {
      writeFileSync(join(this.data, name), pem, { mode: 0o600 });
      if (OWNER.uid) chownSync(join(this.data, name), NOBODY, NOBODY);
    }
    const rules = join(this.data, "pg_hba.conf");
    writeFileSync(rules, readFileSync(rules, "utf8").replace("password", "scram-sha-256"));
    await this.set("ssl", "on");
    return certFile;
  }

  /** As `pg_ctl stop -m MODE`. */
  async stop(mode = "fast") {
    this.thaw();
    this.#running.child.kill(SIGNALS[mode]);
    await this.#running.exited;
  }

  freeze() {
    const { pid } = this.#running.child;
    process.kill(pid, "SIGSTOP");
    const children = spawnSync("pgrep", ["-P", String(pid)], { encoding: "utf8" }).stdout;
    this.#frozen = [...children.split("\n").filter(Boolean).map(Number), pid];
    // The stopped postmaster reaps none of them, so each id is still its child's.
    for (const id of this.#frozen) process.kill(id, "SIGSTOP");
  }

  thaw() {
    for (const id of this.#frozen.splice(0)) process.kill(id, "SIGCONT");
  }

  /** Copies the data directory, as a disk snapshot does. Returns a function that puts it back. */
  async snapshot() {
    const copy = join(ownedDirectory(HOME), "data");
    await this.stop();
    await mustRun("cp", ["-a", this.data, copy]);
    await this.start();
    return () => this.#putBack(copy);
  }

  /** As `snapshot`, but taken while Postgres runs. */
  async baseBackup() {
    const copy = join(ownedDirectory(HOME), "data");
    const flags = ["-d", this.adminUrl, "-D", copy, "-c", "fast", "--no-sync"];
    await mustRun(this.program("pg_basebackup"), flags, OWNER);
    return () => this.#putBack(copy);
  }

  async #putBack(copy) {
    await this.stop("immediate");
    await mustRun("rm", ["-rf", this.data]);
    await mustRun("cp", ["-a", copy, this.data]);
    await this.start();
  }

  dump(url = this.url) {
    return mustRun(this.program("pg_dump"), [url]);
  }

  /** Restores a dump in the place of the database `ids`. */
  async restore(dump) {
    await sql(this.adminUrl, "DROP DATABASE ids WITH (FORCE)");
    await this.createDatabase("ids");
    const flags = ["-q", "-1", "-v", "ON_ERROR_STOP=1", this.url];
    await mustRun(this.program("psql"), flags, { input: dump });
  }

  /** A streaming replica. */
  replicate() {
    return this.copy("-R");
  }

  /** A second Postgres, started on a snapshot of this one. */
  async copy(...backupFlags) {
    const copy = new Postgres(await freePort(), this.settings, this.program);
    const flags = ["-d", this.adminUrl, "-D", copy.data, "-c", "fast", "--no-sync", ...backupFlags];
    await mustRun(this.program("pg_basebackup"), flags, OWNER);
    await copy.start();
    return copy;
  }
}
