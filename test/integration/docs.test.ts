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

test.each(["serve", "dev", "sequence create"])(
  "configuration.md has every flag of %s",
  async (command) => {
    const flags = all(await mustTicketd([...command.split(" "), "--help"]), /^ {2}(--[\w-]+)/gm);
    expect(flags.length).toBeGreaterThan(10);
    expect(all(read("docs/configuration.md"), /(--[\w-]+)/g)).toEqual(
      expect.arrayContaining(flags),
    );
  },
);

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
