// Replays the Dockerfile without Docker: each stage is an empty folder that stands for its root.
import { cpSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { connect } from "../support/fleet.js";
import { IMAGE_ENV, IMAGE_NODE } from "../support/image.js";
import { Postgres } from "../support/postgres.js";
import { installed, programs, ROOT } from "../support/programs.js";
import { freePort, launch, mustRun, run, tempDirectory, until } from "../support/resources.js";
import { ENV } from "../support/ticketd.js";

/** Resolves to the last stage: its `root`, `cwd` and `env`, and its other instructions by name. */
async function replay(node) {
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
      const PATH = [join(root, "usr/local/bin"), join(node, "bin"), "/usr/bin", "/bin"];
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
      for (const [, name, value] of words.join(" ").matchAll(/(\w+)=("[^"]*"|\S*)/g))
        stage.env[name] = value.replaceAll('"', "");
    } else {
      stage[instruction] = words.join(" ");
    }
  }
  return stage;
}

test.skipIf(!programs.postgres)(
  "the Dockerfile's steps give a server with no build tools",
  async (context) => {
    const node = installed(`nodejs=${IMAGE_NODE}`, context);
    const { cwd, env, USER, ENTRYPOINT, CMD } = await replay(node);
    expect(env).toMatchObject(IMAGE_ENV);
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

test("kubernetes.yml runs this release, with the image's options for Node", () => {
  const read = (file) => readFileSync(join(ROOT, file), "utf8");
  const { version } = JSON.parse(read("package.json"));
  const objects = parseAllDocuments(read("docs/kubernetes.yml")).map((one) => one.toJS());
  const workloads = objects.filter(({ spec }) => spec.template);
  expect(workloads.map(({ kind }) => kind)).toEqual(["Job", "Job", "Deployment", "Deployment"]);
  for (const { kind, metadata, spec } of workloads) {
    const [{ image, env }] = spec.template.spec.containers;
    expect(image).toBe(`ticketd:${version}`);
    if (kind === "Job") expect(metadata.name).toContain(version.replaceAll(".", "-"));
    else expect(env).toContainEqual({ name: "NODE_OPTIONS", value: IMAGE_ENV.NODE_OPTIONS });
  }
  const { jobTemplate } = objects.find(({ kind }) => kind === "CronJob").spec;
  expect(jobTemplate.spec.template.spec.containers[0].image).toBe(`ticketd:${version}`);
});
