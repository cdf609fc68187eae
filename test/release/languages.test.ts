// The libraries' slow checks: installing them, large transactions, and balancers.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { ORMS } from "../../tools/bench/languages/programs.js";
import { Drivers } from "../conformance/driver.js";
import { expectNoFailureThroughFaults, TRAFFIC_SEQUENCES } from "../conformance/traffic.js";
import { at } from "../languages/built.js";
import { expectRelatedRows } from "../languages/inserts.js";
import { blockOf, FIRST_OUTPUTS } from "../languages/samples.js";
import * as balancers from "../support/balancers.js";
import { Fleet } from "../support/fleet.js";
import { mustRun, tempDirectory } from "../support/resources.js";

const SLOW = { timeout: 300_000 };

let fleet;
beforeAll(async () => {
  await mustRun(at("test/languages/build.sh"), []);
  fleet = await Fleet.start({ nodes: 1, servers: 2, sequences: TRAFFIC_SEQUENCES });
}, 900_000);

describe("installed outside the checkout as its README says, the first sample runs", SLOW, () => {
  const block = (language, kind) => blockOf(language, fleet.servers[0].address, { kind });
  const shell = (cwd, ...lines) => mustRun("bash", ["-ec", lines.join("\n")], { cwd });

  test("in Python", async () => {
    const folder = tempDirectory();
    writeFileSync(join(folder, "main.py"), block("python"));
    const output = await shell(
      folder,
      "python3 -m venv env",
      ". env/bin/activate",
      `{ ${block("python", "sh")} } >&2`,
      "python main.py",
      "ls env/lib/*/site-packages/ticketd/py.typed >&2",
    );
    expect(output).toMatch(FIRST_OUTPUTS.python);
  });

  test("in Go", async () => {
    const folder = tempDirectory();
    writeFileSync(join(folder, "main.go"), block("go"));
    const output = await shell(folder, "go mod init shop", block("go", "sh"), "go run .");
    expect(output).toMatch(FIRST_OUTPUTS.go);
  });

  // build.sh has run the README's `mvn install`.
  test("in Java", async () => {
    const folder = tempDirectory();
    mkdirSync(join(folder, "src/main/java"), { recursive: true });
    writeFileSync(join(folder, "src/main/java/Main.java"), block("java"));
    const dependencies = `<dependencies>${block("java", "xml")}</dependencies>`;
    const pom = readFileSync(at("examples/java/pom.xml"), "utf8");
    writeFileSync(
      join(folder, "pom.xml"),
      pom.replace(/<dependencies>.*<\/dependencies>/s, dependencies),
    );
    const output = await shell(folder, "mvn -B -q package >&2", "java -cp target/example.jar Main");
    expect(output).toMatch(FIRST_OUTPUTS.java);
  });
});

test.for(Object.keys(ORMS))("%s inserts 100,000 related rows", SLOW, (orm) =>
  expectRelatedRows(fleet, orm, 20_000),
);

test.for(["nginx", "haproxy"])(
  "behind %s, frozen, draining and killed servers fail no call",
  SLOW,
  async (balancer) => {
    await fleet.revive();
    const drivers = new Drivers();
    await drivers.open(fleet.servers, { timeoutMs: 60_000 });
    await drivers.each((driver) => driver.next("orders"));
    await drivers.open(await balancers[balancer](fleet.servers));
    await expectNoFailureThroughFaults(drivers, fleet.servers);
  },
);
