// What ticketd's rates are measured beside.
import { join } from "node:path";
import { Redis } from "ioredis";
import pg from "pg";
import { sql } from "../../test/support/postgres.js";
import { programs } from "../../test/support/programs.js";
import { defer, freePort, launch, launchScript, until } from "../../test/support/resources.js";

export async function startNextval({ url }) {
  await sql(url, "CREATE SEQUENCE peer");
  const types = { getTypeParser: () => BigInt };
  const pool = new pg.Pool({ connectionString: url, types });
  // Its idle connections break when a later fault kills the node.
  pool.on("error", () => {});
  defer(() => pool.end());
  const query = { name: "next", text: "SELECT nextval('peer') AS id" };
  return async () => (await pool.query(query)).rows[0].id;
}

export async function startIncr() {
  const port = await freePort();
  const flags = ["--bind", "127.0.0.1", "--port", String(port), "--save", "", "--appendonly", "no"];
  const server = launch(programs.redis, flags);
  await until(() => server.stdout.includes("Ready to accept"));
  const redis = new Redis({ port, host: "127.0.0.1", enableAutoPipelining: true });
  defer(() => redis.disconnect());
  return () => redis.incr("peer");
}

export async function startFloor(script) {
  const address = `127.0.0.1:${await freePort()}`;
  const floor = launchScript(join(import.meta.dirname, script), [address]);
  await until(() => floor.stdout.includes("listening"));
  return { address };
}
