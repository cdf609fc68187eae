// Ways in which a node goes on answering reads while its writes fail or lag. Each takes a Postgres
// and the URL of a database in it, and resolves to the cure.
import { openClient, sql } from "./postgres.js";

async function beforeWritesOfMarks(url, statements) {
  await sql(
    url,
    `CREATE FUNCTION ticketd.sicken() RETURNS trigger LANGUAGE plpgsql
       AS $$ BEGIN ${statements} RETURN NULL; END $$;
     CREATE TRIGGER sicken BEFORE INSERT ON ticketd.marks EXECUTE FUNCTION ticketd.sicken()`,
  );
  return () => sql(url, "DROP FUNCTION ticketd.sicken CASCADE");
}

async function withSetting(postgres, name, sick, well) {
  await postgres.set(name, sick);
  return () => postgres.set(name, well);
}

/** Under these no write commits. */
export const UNWRITABLE = {
  "read-only": (postgres) => withSetting(postgres, "default_transaction_read_only", "on", "off"),
  full: (postgres, url = postgres.url) =>
    beforeWritesOfMarks(url, "RAISE disk_full USING MESSAGE = 'No space left on device';"),
  async locked(postgres, url = postgres.url) {
    const client = await openClient(url);
    await client.query("BEGIN; LOCK ticketd.marks IN SHARE MODE");
    return () => client.end();
  },
  "without its standby": (postgres) =>
    withSetting(postgres, "synchronous_standby_names", "gone", ""),
};

/** Once a transaction, as a slow disk delays the commit. */
export const slow = (postgres, url = postgres.url, delayMs = 900) =>
  beforeWritesOfMarks(
    url,
    `IF current_setting('test.delayed', true) IS DISTINCT FROM 'yes' THEN
       PERFORM set_config('test.delayed', 'yes', true), pg_sleep(${delayMs / 1000});
     END IF;`,
  );
