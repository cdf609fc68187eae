// Templates and their keys in the catalog, on Postgres.
import { beforeAll, describe, expect, test } from "vitest";
import { Fleet, times } from "../support/fleet.js";
import { recordingLog } from "../support/in-process.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";

const template = "cus_{secret62:11}";
const KEY = new Uint8Array(32).fill(0xab);
const hexOf = (key) => Buffer.from(key).toString("hex");

describe.skipIf(!programs.postgres)("a template", () => {
  let host;
  let admin;
  beforeAll(async () => {
    host = await Postgres.create();
    const fleet = await Fleet.within([host, host], { sequences: [] });
    ({ admin } = (await fleet.serve()).client);
  });

  test("is added once, and neither it nor its key ever changes", async () => {
    const plain = { name: "later", autoIncrement: {} };
    await admin.createSequence(plain);
    await expect(admin.createSequence({ ...plain, template })).rejects.toThrow(
      `ticketd sequence update later --template '${template}'`,
    );
    const add = (change) => admin.updateSequence("later", change);
    expect((await add({ template, secret: KEY })).changed).toBe(true);
    expect((await add({ template })).changed).toBe(false);
    await expect(add({ template: "c{n}" })).rejects.toThrow(/has the template .* never changes/);
    const refusal = await add({ template, secret: KEY.map(() => 1) }).catch((error) => error);
    expect(refusal.message).toMatch(/has another secret/);
    expect(refusal.message).not.toMatch(/abab|0101/);
    expect((await admin.createSequence(plain)).changedSince).toBe(`--template "${template}"`);
    expect((await admin.createSequence({ ...plain, template })).created).toBe(false);
    expect(hexOf(await admin.getSecret("later"))).toBe(hexOf(KEY));
  });

  test("must fit the maximum, at creation and when that is raised", async () => {
    const short = { name: "short", template: "{secret62:6}" };
    const invalid = { reason: "INVALID_DEFINITION" };
    await expect(admin.createSequence({ ...short, autoIncrement: {} })).rejects.toMatchObject(
      invalid,
    );
    await admin.createSequence({ ...short, autoIncrement: { max: 1_000_000n } });
    await admin.updateSequence("short", { max: 62n ** 6n - 1n });
    await expect(admin.updateSequence("short", { max: 62n ** 6n })).rejects.toMatchObject(invalid);
  });

  test("without a secret takes no key", async () => {
    const open = { name: "open", ordered: {}, template: "INV-{n:6}" };
    await expect(admin.createSequence(open, { secret: KEY })).rejects.toThrow(
      /needs a template with/,
    );
    await admin.createSequence(open);
    expect(await admin.getSecret("open")).toBeUndefined();
  });

  test("keeps one key through racing creators, node add and node recover, and shows it nowhere", async () => {
    const fleet = await Fleet.within([host, host], { sequences: [] });
    const log = recordingLog();
    const servers = await times(3, () => fleet.serve({ log }));
    const customers = { name: "customers", autoIncrement: {}, template };
    const created = await times(3, (at) => servers[at].client.admin.createSequence(customers));
    const keys = await times(3, (at) => servers[at].client.admin.getSecret("customers"));
    expect(new Set(keys.map(hexOf)).size).toBe(1);
    const { id, text } = await servers[0].client.nextText("customers");

    const [added, heir] = await times(2, () => host.createDatabase());
    const said = [await fleet.command("node", "add", added, "--yes")];
    await fleet.setUrls([fleet.urls[1], added]);
    said.push(await fleet.command("node", "recover", `1=${heir}`, "--yes"));
    await fleet.setUrls([heir, ...fleet.urls]);
    said.push(await fleet.tryCommand("check"));
    for (const db of [[added], [heir]]) {
      const { client } = await fleet.serve({ db, log });
      expect((await until(() => client.parseText("customers", text))).id).toBe(id);
    }
    const shown = JSON.stringify([created, said, log.lines], (_, value) =>
      typeof value === "bigint" ? String(value) : value,
    );
    expect(log.lines.length).toBeGreaterThan(0);
    expect(shown).not.toContain(hexOf(keys[0]));
  });
});
