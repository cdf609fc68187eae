import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import dns from "dns-packet";
import { defer, tempDirectory } from "../support/resources.js";

const NAME = "ticketd.test";

/**
 * Gives one name to several loopback addresses, as a headless service does. Returns, for each
 * language, the target and the variables under which its own DNS resolver finds them.
 */
export async function nameServers(hosts, port) {
  const socket = createSocket("udp4", (bytes, from) => {
    const { id, questions } = dns.decode(bytes);
    const [{ name, type }] = questions;
    const answers =
      name === NAME && type === "A" ? hosts.map((data) => ({ name, type, data })) : [];
    const flags = dns.AUTHORITATIVE_ANSWER | dns.RECURSION_AVAILABLE;
    socket.send(
      dns.encode({ type: "response", id, flags, questions, answers }),
      from.port,
      from.address,
    );
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  defer(() => socket.close());
  const target = `dns://127.0.0.1:${socket.address().port}/${NAME}:${port}`;

  // Java's resolver cannot be given a name server, but it can be given a hosts file.
  const hostsFile = join(tempDirectory(), "hosts");
  writeFileSync(hostsFile, hosts.map((host) => `${host} ${NAME}\n`).join(""));
  const env = { JAVA_TOOL_OPTIONS: `-Djdk.net.hosts.file=${hostsFile}` };
  return { Go: { target }, Python: { target }, Java: { target: `dns:///${NAME}:${port}`, env } };
}
