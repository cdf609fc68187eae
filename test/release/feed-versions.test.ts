import { expect, test } from "vitest";
import { feed, feedEveryKind, SMALL } from "../support/fed.js";
import { Fleet } from "../support/fleet.js";
import { Postgres, sql } from "../support/postgres.js";
import { installed } from "../support/programs.js";

test.for([13, 18])(
  "on Postgres %i, a table's owner feeds every kind of column",
  async (major, context) => {
    const host = await Postgres.create({}, installed(`postgresql=${major}`, context));
    const [role] = await sql(
      host.url,
      "SELECT current_setting('server_version') AS version, current_setting('is_superuser') AS super",
    );
    expect([parseInt(role.version), role.super]).toEqual([major, "off"]);
    const server = await (await Fleet.within([host, host], { sequences: [SMALL] })).serve();
    await feedEveryKind(server, host.url);
    expect((await feed(server, host.url, "small=t_always.id")).row.why).toBe(
      "under a fifth was left",
    );
  },
);
