// Runs the commands that the page and `check` print, as they stand but for the words in capitals.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { run, tempDirectory, until } from "./resources.js";
import { ADMIN_TOKEN, BIN, ENV, ticketd } from "./ticketd.js";

const unescaped = (html) => html.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));

function fileWith(text) {
  const path = join(tempDirectory(), "a file");
  writeFileSync(path, text);
  return path;
}

const all = (text, pattern) => [...new Set([...text.matchAll(pattern)].map(([, one]) => one))];

/** The commands on a server's page, once it matches `shown`, unless that is null. */
export async function curesOnPage(server, shown) {
  const page = await until(async () => {
    const html = unescaped(await (await server.http("/")).text());
    return shown === null || shown.test(html) ? html : undefined;
  });
  return all(page, /<code>(ticketd .*?)<\/code>/g);
}

/** Starts a server on the fleet, and gives the commands of each place once both tell of `problem`. */
export async function curesOf(fleet, problem) {
  // First, since a server mends some things by itself.
  const { stdout } = await ticketd(["check", "--db-file", fleet.dbFile]);
  expect(stdout).toMatch(problem.check ?? problem);
  const server = await fleet.addServer(["--admin-token-file", fileWith(ADMIN_TOKEN)]);
  const onPage = await curesOnPage(server, problem.page === undefined ? problem : problem.page);
  // `check` knows of no server, so its user has one in the variables.
  const env = { TICKETD_SERVER: server.address, TICKETD_TOKEN: ADMIN_TOKEN };
  const inCheck = all(stdout, /`(ticketd .*?)`/g).filter((command) => !onPage.includes(command));
  return [
    ...onPage.map((command) => ({ command })),
    ...inCheck.map((command) => ({ command, env })),
  ];
}

/** Without the flags that only say where the cluster is. */
export const gistOf = ({ command }) =>
  command.replace(/^ticketd /, "").replace(/ --(db-file|server|token-file) ('.*?'|\S+)/g, "");

export async function runCure({ command, env }, host) {
  let line = command
    .replace("ticketd", '"$NODE" "$BIN"')
    .replace(/\bN\b/, "1000000")
    .replace(/\bID\b/, "50")
    .replace(/\bOFFSET\b/, "2")
    .replace(/\bLIST\b/, "0-1023")
    .replace(/\bCSV\b/, () => {
      const isImport = command.includes("import");
      return `'${fileWith(isImport ? "scope,key,number\nshop,a,1\n" : "scope,past\nshop,1\n")}'`;
    });
  while (/\bURL\b/.test(line)) line = line.replace(/\bURL\b/, await host.createDatabase());
  const variables = { ...ENV, ...env, NODE: process.execPath, BIN };
  const { code, stderr } = await run("sh", ["-c", line], { env: variables });
  expect(code, `${command}\n${stderr}`).toBe(0);
}
