// far-links.ts ROUND_TRIP_MS PORT...: a slow link to each port, whose own ports it prints. They have
// a process to themselves, since busy callers beside them would add to the delay.
import { Proxy } from "../../test/support/proxy.js";

const [roundTripMs, ...ports] = process.argv.slice(2).map(Number);
const links = [];
for (const port of ports) links.push(await Proxy.start(port));
for (const link of links) link.delayMs = roundTripMs / 2;
console.log(JSON.stringify(links.map(({ port }) => port)));
