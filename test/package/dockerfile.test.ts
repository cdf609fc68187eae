// Replays the Dockerfile without Docker: each stage is an empty folder that stands for its root.
import { cpSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../support/fleet.js";
import { Postgres } from "../support/postgres.js";
import { programs, ROOT } from "../support/programs.js";
import { freePort, launch, mustRun, run, tempDirectory, until } from "../support/resources.js";
import { ENV } from "../support/ticketd.js";

/** Resolves to the last stage: its `root`, `cwd` and `env`, and its other instructions by name. */
async function replay() {
  const stages = new Map();
  let stage;
  const lines = readFileSync(join(ROOT, "Dockerfile"), "utf8").split("\n");
  for (const [instruction, ...words] of lines
    .filter((line) => /^[A-Z]/.test(line))
    .map((l) => l.split(" "))) {
    if (instruction === "FROM") {
      const root = tempDirectory();
      mkdirSync(join(root, "usr/local/bin"), { recursive: true });
      // As in the image: its Node, and none of this checkout's programs.
      const PATH = [
        join(root, "usr/local/bin"),
        dirname(programs.node24 ?? process.execPath),
        "/usr/bin",
        "/bin",
      ];
      stages.set(words[2], (stage = { root, env: { ...ENV, NODE_ENV: "", PATH: PATH.join(":") } }));
    } else if (instruction === "WORKDIR") {
      mkdirSync((stage.cwd = join(stage.root, words[0])));
    } else if (instruction === "COPY") {
      const from = words[0].startsWith("--from=") ? stages.get(words.shift().slice(7)).root : ROOT;
      const target = words.pop();
      for (const source of words) {
        const to = resolve(stage.cwd, target, target.endsWith("/") ? basename(source) : "");
        cpSync(join(from, source), to, { recursive: true, verbatimSymlinks: true });
      }
    } else if (instruction === "RUN") {
      const command = words.map((word) => (word.startsWith("/") ? stage.root + word : word));
      await mustRun("sh", ["-c", command.join(" ")], { cwd: stage.cwd, env: stage.env });
    } else if (instruction === "ENV") {
      Object.assign(stage.env, Object.fromEntries(words.map((pair) => pair.split("="))));
    } else {
      stage[instruction] = words.join(" ");
    }
  }
  return stage;
}

test.skipIf(!programs.postgres)(
  "the Dockerfile's steps give a server with no build tools",
  async () => {
    const { cwd, env, USER, ENTRYPOINT, CMD } = await replay();
    expect(USER).toMatch(/^[1-9]/);
    for (const tool of ["typescript", "vitest"])
      expect(existsSync(join(cwd, "node_modules", tool))).toBe(false);

    const [program] = JSON.parse(ENTRYPOINT);
    const address = `127.0.0.1:${await freePort()}`;
    const { url } = await Postgres.create();
    const options = {
      cwd,
      env: { ...env, TICKETD_DB: url, TICKETD_LISTEN: address, TICKETD_HTTP_LISTEN: "127.0.0.1:0" },
    };
    await mustRun(program, ["init"], options);
    launch(program, JSON.parse(CMD), options);
    const client = connect(address);
    expect(await until(() => client.next())).toBeTypeOf("bigint");
    const shortener = await run("node", ["dist/examples/url-shortener.js"], options);
    expect(shortener.stderr).toMatch(/set DATABASE_URL/);
  },
  300_000,
);
