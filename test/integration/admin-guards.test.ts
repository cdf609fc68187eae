// Who may make changes, and the slips that a change is refused for, on servers that are processes.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect as connectTcp } from "node:net";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { startServer } from "../../server/index.js";
import { Fleet } from "../support/fleet.js";
import { post } from "../support/http.js";
import { serve, stubsOf } from "../support/in-process.js";
import { programs } from "../support/programs.js";
import { freePort, mustRun, tempDirectory } from "../support/resources.js";
import { mustTicketd, NO_TOKEN } from "../support/ticketd.js";

const ADMIN = "/ticketd.v1.AdminService";
const ADVANCE = { name: "orders", past: 1n };
const REFUSED = { reason: "ADMIN_REQUIRED", message: expect.stringContaining("--admin-token") };

describe("an embedded server on loopback", () => {
  let server, rest;
  const admin = (method, json, headers) =>
    post(rest, `${ADMIN}/${method}`, { json, headers, token: undefined });
  beforeAll(async () => {
    server = await serve({ inMemory: true, restListen: 0 });
    rest = server.restAddress;
    await admin("CreateSequence", { sequence: { name: "orders", autoIncrement: {} } });
  });

  test.each(["forwarded", "via", "x-forwarded-for", "x-forwarded-proto", "x-real-ip"])(
    "gives IDs, and makes no change, for a request with the header %s",
    async (name) => {
      const forwarded = stubsOf(server, undefined);
      forwarded.metadata.set(name, "192.0.2.1");
      expect(await forwarded.call("advanceSequence", ADVANCE)).toMatchObject(REFUSED);
      expect(await forwarded.call("next", { sequence: "orders" })).toHaveProperty("id");
      const json = { name: "orders", past: "1" };
      const refused = await admin("AdvanceSequence", json, { [name]: "192.0.2.1" });
      expect(refused.reason).toBe("ADMIN_REQUIRED");
      expect((await admin("AdvanceSequence", json)).status).toBe(200);
    },
  );

  test("makes no change for HTTP/1.0, which is all that nginx shows by default", async () => {
    const body = '{"name":"orders","past":"1"}';
    const socket = connectTcp(rest.split(":")[1], "127.0.0.1");
    socket.write(
      `POST ${ADMIN}/AdvanceSequence HTTP/1.0\r\nhost: ${rest}\r\ncontent-type: application/json\r\n` +
        `content-length: ${body.length}\r\n\r\n${body}`,
    );
    expect(String(await once(socket, "data"))).toMatch(/^HTTP\/1.1 403.*ADMIN_REQUIRED/s);
  });
});

describe.skipIf(!programs.postgres)("a server on loopback", () => {
  let fleet, server, rest, call;
  const admin = (method, json, headers) => post(rest, `${ADMIN}/${method}`, { json, headers });
  beforeAll(async () => {
    fleet = await Fleet.start({ nodes: 1, servers: 1 });
    rest = `127.0.0.1:${await freePort()}`;
    server = await fleet.addServer(["--rest-listen", rest]);
    ({ call } = stubsOf(server));
  });

  test("takes no caller for an admin once it has a token", async () => {
    const file = join(tempDirectory(), "token");
    writeFileSync(file, "s3cret-of-callers\n");
    const guarded = stubsOf(await fleet.addServer(["--token-file", file]), "s3cret-of-callers");
    expect(await guarded.call("next", { sequence: "orders" })).toHaveProperty("id");
    expect(await guarded.call("advanceSequence", ADVANCE)).toMatchObject(REFUSED);
  });

  test("makes no change, and shows no secret, until it has an admin token", async () => {
    const open = await fleet.addServer([], { env: NO_TOKEN });
    const { call } = stubsOf(open, undefined);
    expect(await call("next", { sequence: "orders" })).toHaveProperty("id");
    expect(await call("advanceSequence", ADVANCE)).toMatchObject(REFUSED);
    expect(await call("getSequence", { name: "orders", includeSecret: true })).toMatchObject(
      REFUSED,
    );

    // The cure, as the refusal gives it.
    const { message } = await call("updateSequence", { name: "orders", retired: true });
    const [make, serveFlags, commandFlags] = message.match(/(?<=`)[^`]+(?=`(,|$))/g);
    await fleet.client.admin.createSequence({ name: "cured", autoIncrement: {} });
    const cwd = tempDirectory();
    await mustRun("sh", ["-c", make], { cwd });
    const flagsOf = (text) => text.replace("admin.txt", join(cwd, "admin.txt")).split(" ");
    const { address } = await fleet.addServer(flagsOf(serveFlags));
    await mustTicketd([
      "sequence",
      "retire",
      "cured",
      "--server",
      address,
      ...flagsOf(commandFlags),
    ]);
  });

  test("refuses to create a copy of a used sequence that would start again", async () => {
    await fleet.client.admin.createSequence({ name: "old", autoIncrement: { start: 1000n } });
    const copyOf = async (name) => ({
      ...(await call("getSequence", { name: "old" })).sequence,
      name,
    });
    expect(await call("createSequence", { sequence: await copyOf("unused") })).toMatchObject({
      created: true,
    });
    await fleet.client.admin.advanceSequence("old", 36_000_000n);
    const sequence = await copyOf("moved");
    for (const past of [undefined, 35_999_999n]) {
      expect(await call("createSequence", { sequence, past })).toMatchObject({
        reason: "INVALID_DEFINITION",
        message: expect.stringMatching(/36000000.*--past/),
      });
    }
    await call("createSequence", { sequence, past: sequence.highestMark });
    expect((await call("next", { sequence: "moved" })).id).toBeGreaterThan(36_000_000n);
  });

  test("changes nothing, and logs nothing, in a dry run", async () => {
    const sequence = { name: "dry", autoIncrement: {}, template: "D{n}" };
    const mark = (await call("getSequence", { name: "orders" })).sequence.highestMark;
    expect((await admin("CreateSequence", { sequence, dryRun: true })).json).toMatchObject({
      created: true,
      sequence,
    });
    await admin("AdvanceSequence", { name: "orders", past: "777000777", dryRun: true });
    await admin("UpdateSequence", { name: "orders", retired: true, dryRun: true });
    expect((await call("getSequence", { name: "dry" })).reason).toBe("UNKNOWN_SEQUENCE");
    expect((await call("getSequence", { name: "orders" })).sequence).toMatchObject({
      highestMark: mark,
      retired: undefined,
    });
    expect(server.log).not.toContain("dryRun");
  });

  test("jumps near the end of a range only when the request confirms it", async () => {
    await fleet.client.admin.createSequence({ name: "short", autoIncrement: { max: 1000n } });
    const jump = { name: "short", past: 990n };
    expect((await call("advanceSequence", jump)).message).toContain("confirm_jump");
    await call("advanceSequence", { ...jump, confirmJump: true });
    expect((await call("next", { sequence: "short" })).id).toBeGreaterThan(990n);
  });

  test("keeps to the cluster before the mark of this release, and refuses a later mark", async () => {
    const { clusterId } = await call("getStatus");
    const reasonFor = async (value) =>
      (await admin("GetStatus", {}, { "ticketd-cluster": value })).reason;
    expect(await reasonFor(";since=0.3")).toBeUndefined();
    expect(await reasonFor(`${clusterId};since=0.3`)).toBeUndefined();
    expect(await reasonFor("other;since=0.3")).toBe("WRONG_CLUSTER");
    expect(await reasonFor(`${clusterId};since=0.5`)).toBe("WRONG_CLUSTER");
  });

  test("lets only an admin of every sequence allow new names", async () => {
    const callers = {
      shop: { tokens: ["s3cret-shop"], sequences: ["shop.*"], admin: true },
      platform: { tokens: ["s3cret-platform"], sequences: ["*"], admin: true },
    };
    const named = await serve({ db: fleet.urls, callers });
    const allowAs = (token) => stubsOf(named, token).call("allowNewSequences");
    expect((await allowAs("s3cret-shop")).reason).toBe("ADMIN_REQUIRED");
    expect(await allowAs("s3cret-platform")).toEqual({ changed: false });
  });
});

test.each([
  [{ token: "s3cret-A" }, /^token is not an option. Did you mean tokens\?/],
  [{ adminToken: ["s3cret-A"] }, /Did you mean adminTokens/],
  [{ tokens: "s3cret-A" }, /^tokens must be an array$/],
  [{ tls: { cert: "", key: "s3cret", ca: "" } }, /^tls.ca is not an option/],
  [{ callers: { a: { tokens: ["s3cret-A"], sequences: [], quota: 5 } } }, /callers.a.quota/],
  [{ maxWaiting: 0.5 }, /^maxWaiting must be/],
  [{ copied: "resume" }, /only for a dataDir/],
])("startServer refuses %j, and quotes no token", async (options, message) => {
  const error = await startServer({ inMemory: true, listen: 0, ...options }).catch((e) => e);
  expect(error.message).toMatch(message);
  expect(error.message).not.toContain("s3cret");
});

test("reload takes the first options again, and refuses what it cannot change", async () => {
  const options = { inMemory: true, listen: 0, maxWaiting: 50, tokens: ["s3cret-old"] };
  const server = await serve(options);
  await server.reload({ ...options, tokens: ["s3cret-new"] });
  await expect(server.reload({ maxWaiting: 60, tokens: [] })).rejects.toThrow(/takes a restart/);
  await expect(server.reload({ token: [] })).rejects.toThrow(/Did you mean tokens/);
  const next = (token) => stubsOf(server, token).call("next", { sequence: "default" });
  expect((await next("s3cret-old")).reason).toBe("TOKEN_WRONG");
  expect(await next("s3cret-new")).toHaveProperty("id");
});
