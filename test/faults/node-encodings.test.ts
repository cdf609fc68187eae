// Users' text on nodes whose encodings cannot hold it.
import { beforeAll, describe, expect, test } from "vitest";
import { connect, Fleet } from "../support/fleet.js";
import { Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

const TEMPLATES = ["№{n}", "Nº'\"\\{n}", "¦～{n}", "😀-{secret62:11}"];

describe.skipIf(!programs.postgres)("nodes of several encodings", () => {
  const fleet = new Fleet();
  let postgres;
  const database = async (name, encoding) => {
    const create = `CREATE DATABASE "${name}" OWNER ticketd ENCODING '${encoding}' TEMPLATE template0`;
    await sql(postgres.adminUrl, create);
    return postgres.urlOf(encodeURIComponent(name));
  };
  beforeAll(async () => {
    postgres = await Postgres.create();
    // A database's name is part of its instance, which its peers are told.
    await fleet.setUrls([
      await database("東京", "UTF8"),
      await database("latin", "LATIN1"),
      await database("euc", "EUC_JP"),
    ]);
    await fleet.command("init");
  });

  test("hold every template, also for a joiner, and each gives it back alone", async () => {
    const client = connect(await fleet.addServer(), { timeoutMs: 10_000 });
    const definitions = TEMPLATES.map((template, at) => ({
      name: `s${at}`,
      autoIncrement: {},
      template,
    }));
    for (const definition of definitions) await client.admin.createSequence(definition);
    const { id, text } = await client.nextText("s0");
    expect(text).toBe(`№${id}`);
    await client.admin.createSequence({ name: "bills", gapless: {}, template: "№{scope}-{n}" });
    expect((await client.assign("bills", { scope: "Ж", key: "鍵" })).text).toBe("№Ж-1");

    const joiner = await database("bytes", "SQL_ASCII");
    await fleet.command("node", "add", joiner, "--yes");
    await fleet.setUrls([...fleet.urls, joiner]);
    for (const definition of definitions) {
      await until(
        () => client.admin.updateSequence(definition.name, { headroom: 10n ** 6n }),
        9000,
      );
      expect((await client.admin.createSequence(definition)).created).toBe(false);
    }
    expect(await fleet.command("check")).toMatch(/^ok/);
    for (const url of fleet.urls) {
      const listed = await fleet.onNewServer(({ admin }) => admin.listSequences(), { db: [url] });
      const templates = listed.filter(({ name }) => name[0] === "s").map((s) => s.template);
      expect(templates).toEqual(TEMPLATES);
    }
  });

  test("hold it as plain text where they can, as earlier releases read it", async () => {
    const template =
      "SELECT settings#>>'{text,template}' AS t FROM ticketd.changes WHERE sequence = $1";
    const [utf8, latin] = fleet.urls;
    expect(await sql(utf8, template, ["s0"])).toEqual([{ t: TEMPLATES[0] }]);
    expect(await sql(latin, template, ["s1"])).toEqual([{ t: TEMPLATES[1] }]);
  });
});
