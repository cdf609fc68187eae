// The manual against the product.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { Code, REASON_CODES } from "../../client/common/reasons.js";
import { Fleet, times } from "../support/fleet.js";
import { stubsOf } from "../support/in-process.js";
import { programs, ROOT } from "../support/programs.js";
import { until } from "../support/resources.js";
import { mustTicketd } from "../support/ticketd.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const all = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const PAGES = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));

test("api.md gives every reason its status", () => {
  const rows = [...read("docs/api.md").matchAll(/^\| `([A-Z_]+)` +\| (\w+)/gm)];
  expect(Object.fromEntries(rows.map(([, reason, status]) => [reason, Code[status]]))).toEqual(
    REASON_CODES,
  );
});

test("api.md has every call, and no other", () => {
  const [tables] = read("docs/api.md").split("\n## ");
  const listed = all(tables, /^\| (`.*?`) +\|/gm).flatMap((cell) => all(cell, /`(\w+)`/g));
  const protos = readdirSync(join(ROOT, "proto/ticketd/v1")).map((file) =>
    read(`proto/ticketd/v1/${file}`),
  );
  expect(listed.sort()).toEqual(all(protos.join(), /^ *(?:rpc|service) (\w+)/gm).sort());
});

test("configuration.md has every command and flag, and no page has another flag", async () => {
  const page = read("docs/configuration.md");
  const flags = new Set();
  const visit = async (words) => {
    const help = await mustTicketd([...words, "--help"]);
    for (const flag of all(help, /^ {2}(?:-\w, )?(--[\w-]+)/gm)) flags.add(flag);
    const commands = all(help.split("Examples:")[0], /^ {2}([a-z][\w-]*) /gm);
    const isGroup = /^Usage: .*\[command\]/.test(help);
    for (const command of isGroup ? commands.filter((name) => name !== "help") : []) {
      expect(page).toMatch(new RegExp(`^\\| [^|]*[\` ]${command}[\` ]`, "m"));
      await visit([...words, command]);
    }
  };
  await visit([]);
  expect(flags.size).toBeGreaterThan(60);
  expect(new Set(all(page, /(--[a-z][\w-]*)/g))).toEqual(flags);
  for (const name of PAGES) {
    const typed = all(read(`docs/${name}`), /\bticketd ([a-z][^`\n#|]*)/g).join(" ");
    expect([...flags], name).toEqual(expect.arrayContaining(all(typed, / (--[\w-]+)/g)));
  }
});

test.each(["README.md", ...PAGES.map((page) => `docs/${page}`)])(
  "the links of %s lead somewhere",
  (page) => {
    const slug = (heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-");
    for (const link of all(read(page), /\]\((?!http)(.+?)\)/g)) {
      const [file, anchor] = link.split("#");
      const target = file ? join(dirname(page), file) : page;
      expect(existsSync(join(ROOT, target)), link).toBe(true);
      if (anchor) expect(all(read(target), /^#+ (.*)/gm).map(slug), link).toContain(anchor);
    }
    expect(read("README.md")).toContain(page === "README.md" ? "npm test" : `(${page})`);
  },
);

describe.skipIf(!programs.postgres)("on a fleet", () => {
  test("monitoring.md has every metric, and the service config gets past a killed server", async () => {
    const { servers } = await Fleet.start({ servers: 2 });
    const metrics = all(
      await (await servers[0].http("/metrics")).text(),
      /^# TYPE (ticketd_\w+)/gm,
    );
    expect(new Set(all(read("docs/monitoring.md"), /`(ticketd_\w+)`/g))).toEqual(new Set(metrics));

    const [config] = all(read("docs/other-languages.md"), /```json\n(.*?)```/gs);
    const target = `ipv4:${servers.map(({ address }) => address)}`;
    const stub = stubsOf({ address: target }, undefined, { "grpc.service_config": config }).ids;
    const next = () =>
      new Promise((resolve) => {
        let begun = false;
        stub
          .next({ sequence: "default" }, (error, reply) => resolve({ error, begun, id: reply?.id }))
          .on("metadata", () => (begun = true));
      });
    const workers = new Set();
    await until(async () => workers.add(((await next()).id >> 12n) & 1023n).size === 2);

    const ids = new Set();
    await times(8, async (caller) => {
      for (let calls = 0; calls < 100; calls++) {
        if (caller === 0 && calls === 50) servers[0].signal("SIGKILL");
        let outcome = await next();
        // The page leaves one case to the caller: an answer that had begun when its server died.
        if (outcome.begun && outcome.error?.code === Code.UNAVAILABLE) outcome = await next();
        expect(outcome.error).toBeNull();
        ids.add(outcome.id);
      }
    });
    expect(ids.size).toBe(800);
  });
});
