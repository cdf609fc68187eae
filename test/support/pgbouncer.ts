import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { launchUnprivileged, ownedDirectory, PASSWORD, sql } from "./postgres.js";
import { programs } from "./programs.js";
import { freePort, until } from "./resources.js";

/** PgBouncer in transaction mode, before every database of one Postgres. Gives its port. */
export async function startPgBouncer(postgres, settings) {
  const [directory, port] = [ownedDirectory(), await freePort()];
  const all = {
    listen_addr: "127.0.0.1",
    listen_port: port,
    unix_socket_dir: "",
    auth_type: "scram-sha-256",
    auth_file: join(directory, "users"),
    pool_mode: "transaction",
    ...settings,
  };
  const config = [
    "[databases]",
    `* = host=127.0.0.1 port=${postgres.port}`,
    "[pgbouncer]",
    ...Object.entries(all).map(([name, value]) => `${name} = ${value}`),
  ];
  writeFileSync(all.auth_file, `"ticketd" "${PASSWORD}"`);
  writeFileSync(join(directory, "ini"), config.join("\n"));
  launchUnprivileged(programs.pgbouncer, [join(directory, "ini")]);
  await until(() => sql(postgres.urlOf("ids", port), "SELECT"));
  return port;
}
