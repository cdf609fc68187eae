// A template and its key, among the servers of a release that knows neither. Its node commands refuse.
import { expect, test } from "vitest";
import { connect, Fleet, times } from "../support/fleet.js";
import { Postgres, sql } from "../support/postgres.js";
import { until } from "../support/resources.js";
import { dbFlags } from "../support/ticketd.js";
import { Build } from "./build.js";
import { PREVIOUS } from "./releases.js";

const released = Build.of(PREVIOUS);

test("they are passed on whole", async () => {
  const host = await Postgres.create();
  const fleet = await Fleet.within([host, host], { sequences: [] });
  const customers = { name: "customers", autoIncrement: { max: 1_000_000n } };
  const [one, two] = (await times(2, () => fleet.serve())).map(({ client }) => client);
  const templated = { ...customers, template: "cus_{secret62:11}" };
  await Promise.all([one, two].map(({ admin }) => admin.createSequence(templated)));
  const { id, text } = await one.nextText("customers");
  const secret = Buffer.from(await two.admin.getSecret("customers")).toString("hex");

  const old = released.connect(await released.startServer("serve", ...dbFlags(fleet.urls)));
  expect((await old.admin.createSequence(customers)).created).toBe(false);
  await old.admin.updateSequence("customers", { max: 2_000_000n });
  await old.admin.advanceSequence("customers", 500_000n);
  expect(await old.next("customers")).toBeGreaterThan(500_000n);

  const [added, heir] = await times(2, () => host.createDatabase());
  await expect(released.mustRun("node", "add", added, ...dbFlags(fleet.urls))).rejects.toThrow(
    /newer schema/,
  );
  await fleet.command("node", "add", added, "--yes");
  await fleet.setUrls([fleet.urls[1], added]);
  await fleet.command("node", "recover", `1=${heir}`, "--yes");
  await fleet.setUrls([heir, ...fleet.urls]);
  for (const url of fleet.urls) {
    const rows = await sql(url, "SELECT settings->'text' AS text FROM ticketd.changes");
    expect(rows).toEqual([{ text: { template: templated.template, secret } }]);
  }
  const later = connect(await fleet.serve());
  expect((await until(() => later.parseText("customers", text))).id).toBe(id);
});
