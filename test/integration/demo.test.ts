import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test, vi } from "vitest";
import { cleanUp, defer, deferredCount, tempDirectory } from "../support/resources.js";
import { startCompose } from "../../tools/demo/compose-driver.js";
import { services } from "../../tools/demo/compose-file.js";

test("the Compose driver mends what it broke, however the demo ends", async () => {
  const directory = tempDirectory();
  writeFileSync(join(directory, "docker"), `#!/bin/sh\necho "$@" >> "${directory}/calls"\n`, {
    mode: 0o755,
  });
  vi.stubEnv("PATH", `${directory}${delimiter}${process.env.PATH}`);
  defer(() => vi.unstubAllEnvs());
  const kept = deferredCount();
  const driver = await startCompose();
  await driver.kill("ids-a");
  await driver.mend("ids-a");
  await driver.freeze("ids-b");
  await cleanUp(kept);
  expect(driver.addressOf("ids-b")).toBe("127.0.0.1:50052");
  expect(readFileSync(join(directory, "calls"), "utf8").trim().split("\n")).toEqual([
    "compose up --build --detach",
    "compose kill ids-a",
    "compose up --detach --no-deps --no-recreate ids-a",
    "compose pause ids-b",
    "compose unpause ids-b",
  ]);
});

test("docker-compose.yml publishes every port on loopback only", () => {
  const ports = Object.values(services).flatMap(({ ports = [] }) => ports);
  expect(ports.length).toBeGreaterThan(0);
  expect(ports.filter((mapping) => !mapping.startsWith("127.0.0.1:"))).toEqual([]);
});
