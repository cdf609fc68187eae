// The two ways to a fleet: through `ticketd proxy`, and directly.
import { Fleet, times } from "../support/fleet.js";
import { freePort, launch, until } from "../support/resources.js";
import { BIN, ENV, ServerProcess } from "../support/ticketd.js";
import { EXAMPLES } from "./examples.js";
import { nameServers } from "./name-server.js";

/** One name carries one port, so the three servers differ in their loopback address. */
export async function startServers() {
  const fleet = await Fleet.start({ servers: 1 });
  await fleet.stopServers();
  const port = await freePort();
  return times(3, async (at) => {
    const server = await ServerProcess.create(["serve", "--db-file", fleet.dbFile]);
    const address = `127.0.0.${at + 1}:${port}`;
    server.args = server.args.map((arg) => (arg === server.address ? address : arg));
    server.address = address;
    return server.start();
  });
}

/** Starts a proxy, and gives each language's route to it. */
export async function throughProxy(servers) {
  const target = `127.0.0.1:${await freePort()}`;
  const upstream = servers.flatMap(({ address }) => ["--server", address]);
  const proxy = launch(process.execPath, [BIN, "proxy", ...upstream, "--listen", target], {
    env: ENV,
  });
  await until(() => !proxy.alive || proxy.stderr.includes('"msg":"listening"'), 90_000);
  if (!proxy.alive) throw new Error(`the proxy did not start:\n${proxy.stderr}`);
  return Object.fromEntries(Object.keys(EXAMPLES).map((language) => [language, { target }]));
}

/** Gives each language's route to a name that has every server's address. */
export function directly(servers) {
  const parts = servers.map(({ address }) => address.split(":"));
  return nameServers(
    parts.map(([host]) => host),
    parts[0][1],
  );
}
