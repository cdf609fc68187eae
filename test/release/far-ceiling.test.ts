// Release 0.2.0 allowed a headroom above the whole range, which put the ceiling at the maximum.
import { expect, test } from "vitest";
import { Fleet } from "../support/fleet.js";
import { sql } from "../support/postgres.js";
import { Build, current } from "../compatibility/build.js";
import { RELEASES } from "../compatibility/releases.js";

const INT32 = 2n ** 31n - 1n;
const released = Build.of(RELEASES.find(({ version }) => version === "0.2.0"));

test("migrate lowers it, and a failover skips a quarter", async () => {
  const small = { name: "small", autoIncrement: { max: INT32, headroom: 10_000_000_000n } };
  const fleet = await Fleet.start({ bin: released.bin, servers: 1, sequences: [small] });
  await released.connect(...fleet.servers).next("small");
  await fleet.stopServers();

  fleet.bin = current.bin;
  expect((await fleet.tryCommand("migrate")).stderr).toContain(
    'Lowered the ceiling of sequence "small"',
  );
  for (const url of fleet.urls) {
    const [row] = await sql(url, "SELECT * FROM ticketd.sequences WHERE name = 'small'");
    expect(BigInt(row.proposed_ceiling)).toBeLessThan(INT32 / 3n);
  }

  const heir = await fleet.nodes[0].createDatabase();
  await fleet.nodes[1].stop();
  await fleet.setUrls([fleet.urls[0]]);
  await fleet.command("node", "recover", `2=${heir}`, "--yes");
  await fleet.setUrls([...fleet.urls, heir]);
  const id = await fleet.onNewServer((client) => client.next("small"));
  expect([id > INT32 / 4n, id < INT32 / 3n]).toEqual([true, true]);
});
