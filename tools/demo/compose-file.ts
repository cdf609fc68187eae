import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { ROOT } from "../../test/support/programs.js";

/** Compose reads `$$` as one `$`. */
export const { services } = parse(
  readFileSync(join(ROOT, "docker-compose.yml"), "utf8").replaceAll("$$", "$"),
  { merge: true },
);

export const SERVERS = Object.keys(services).filter((n) => services[n].command?.[0] === "serve");

/** In the order of their offsets. */
export const NODES = services.init.environment.TICKETD_DB.split(/\s+/).map(
  (url) => new URL(url).hostname,
);

export const ADMIN_TOKEN = services[SERVERS[0]].environment.TICKETD_ADMIN_TOKEN;

/** A service's ports, each as `{ published, target }`. The first is the one that callers use. */
export function portsOf(name) {
  return (services[name].ports ?? []).map((mapping) => {
    const [, published, target] = mapping.split(":");
    return { published, target };
  });
}
