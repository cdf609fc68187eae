// This checkout beside the last release, each with its own nodes, server and client.
import { randomUUID } from "node:crypto";
import buildReleases from "../../test/compatibility/build-releases.js";
import { Build, current } from "../../test/compatibility/build.js";
import { PREVIOUS } from "../../test/compatibility/releases.js";
import { Fleet } from "../../test/support/fleet.js";
import { closedLoop, compare, ratesInTurn, repeatCheck, report } from "./measure.js";

const SEQUENCES = ["orders", { name: "tickets", ordered: {} }, { name: "invoices", gapless: {} }];

const next = (name) => (client) => client.next(name);
/** Each scope has numbers of its own, so the scope goes into what is checked for repeats. */
const assign = (scopes) => async (client) => {
  const scope = Math.floor(Math.random() * scopes);
  const { number } = await client.assign("invoices", {
    scope: `${scopes}-${scope}`,
    key: randomUUID(),
  });
  return number * BigInt(scopes) + BigInt(scope);
};

/** Each is [work, callers, a call]. */
const ROWS = [
  ["auto-increment", 1, next("orders")],
  ["auto-increment", 64, next("orders")],
  ["Snowflake", 64, next("default")],
  ["ordered", 1, next("tickets")],
  ["ordered", 64, next("tickets")],
  ["gapless", 1, assign(1)],
  ["gapless", 64, assign(1)],
  ["gapless", 1000, assign(1)],
  ["gapless, 20,000 scopes", 64, assign(20_000)],
  ["gapless, 20,000 scopes", 1000, assign(20_000)],
];

export async function release({ rounds, only }) {
  await buildReleases();
  const clients = [];
  for (const build of [current, Build.of(PREVIOUS)]) {
    const settings = { shared_buffers: "128MB" };
    const fleet = await Fleet.start({
      nodes: 3,
      servers: 1,
      sequences: SEQUENCES,
      settings,
      bin: build.bin,
    });
    clients.push(build.connect(...fleet.servers));
  }
  const rows = [];
  for (const [work, callers, call] of ROWS.filter(([name]) => name.includes(only))) {
    const sides = clients.map(
      (client) => () => closedLoop(callers, () => call(client), repeatCheck()),
    );
    const { ours, theirs, ratio, spread } = compare(...(await ratesInTurn(rounds, sides)));
    rows.push([work, callers, ours, theirs, ratio, spread, ""]);
  }
  return report(
    "Calls a second, on three nodes and one server",
    ["work", "callers", "this checkout", PREVIOUS.version, "ratio", "its spread"],
    rows,
  );
}
