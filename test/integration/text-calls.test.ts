// The calls that write and read texts, and where a secret's key may show.
import { randomBytes } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { createObfuscator } from "../../client/codec/index.js";
import { connect, Fleet } from "../support/fleet.js";
import { post } from "../support/http.js";
import { stubsOf } from "../support/in-process.js";
import { isIncreasing } from "../support/ledger.js";
import { sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { freePort, until } from "../support/resources.js";
import { ticketd } from "../support/ticketd.js";

const ADMIN_TOKEN = "s3cret-of-the-admin";
const SECRET = randomBytes(32);
const CUSTOMERS = { name: "customers", autoIncrement: {}, template: "cus_{secret62:11}{check}" };

describe.skipIf(!programs.postgres)("a sequence with a template", () => {
  let fleet, server, rest, call;
  const asAdmin = (method, options) =>
    post(rest, `/ticketd.v1.AdminService/${method}`, { token: ADMIN_TOKEN, ...options });
  beforeAll(async () => {
    fleet = await Fleet.start({ nodes: 2, servers: 1, sequences: ["orders", "late"] });
    rest = `127.0.0.1:${await freePort()}`;
    const flags = ["--rest-listen", rest, "--admin-token", ADMIN_TOKEN, "--log-level", "debug"];
    server = await fleet.addServer(flags);
    ({ call } = stubsOf(server));
    await connect(server, { token: ADMIN_TOKEN }).admin.createSequence(CUSTOMERS, {
      secret: SECRET,
    });
  });

  test("gives the same texts on every call and route, and parses them back", async () => {
    const { ids } = await call("nextText", { sequence: "customers", count: 1000 });
    const texts = ids.map(({ text }) => text);
    expect([ids.length, isIncreasing(ids.map(({ id }) => id))]).toEqual([1000, true]);
    expect(texts[0].slice(4, -1)).toBe(
      createObfuscator({ key: SECRET, length: 11 }).encode(ids[0].id),
    );
    expect(await call("toText", { sequence: "customers", ids })).toEqual({ texts });
    const plain = (await post(rest, "/v1/next/customers?format=text&count=2")).text;
    expect(plain).toMatch(/^(cus_\w{12}\n){2}$/);
    const asked = [texts[999], "cus_typo", plain.split("\n")[0]];
    const { results } = await call("parseText", { sequence: "customers", texts: asked });
    expect(results[0].parsed.id).toBe(ids[999].id);
    expect(results[1].error).toMatchObject({ code: 3, reason: "INVALID_ID" });
    expect(results[2].parsed.id).toBeGreaterThan(ids[999].id);
  });

  test.each([
    ["nextText", { count: 1001 }, "INVALID_COUNT"],
    ["toText", { ids: [] }, "INVALID_COUNT"],
    ["toText", { ids: [{ id: 1n }, { id: -1n }] }, "INVALID_ID"],
    ["parseText", { texts: Array(1001).fill("x") }, "INVALID_COUNT"],
    ["parseText", { texts: ["x"], scope: "tenant" }, "INVALID_ARGUMENT"],
  ])("refuses a bad %s (%#)", async (method, request, reason) => {
    expect((await call(method, { sequence: "customers", ...request })).reason).toBe(reason);
  });

  test("is written in decimal until it has one, and then at once by every server", async () => {
    const [{ id, text }] = (await call("nextText", { sequence: "late" })).ids;
    expect(text).toBe(String(id));
    await fleet.client.admin.updateSequence("late", { template: "L-{n}" });
    expect((await call("nextText", { sequence: "late" })).ids[0].text).toMatch(/^L-\d+$/);
  });

  test("lets other calls pass while large batches of secrets are written", async () => {
    const hog = stubsOf(server).call;
    const finished = [];
    const batches = Array.from({ length: 5 }, () =>
      hog("nextText", { sequence: "customers", count: 1000 }).then(() => finished.push("large")),
    );
    await Promise.race(batches);
    await call("nextText", { sequence: "customers", count: 2 });
    finished.push("small");
    await Promise.all(batches);
    expect(finished.indexOf("small")).toBeLessThan(4);
  });

  test("shows its key only to an admin who asks for it", async () => {
    const asking = { name: "customers", includeSecret: true };
    expect((await stubsOf(server, undefined).call("getSequence", asking)).reason).toBe(
      "TOKEN_MISSING",
    );
    const base64 = SECRET.toString("base64");
    expect((await asAdmin("GetSequence", { json: asking })).json.secret).toBe(base64);
    await until(() => server.log.includes('"admin read"'));

    const create = { sequence: CUSTOMERS, secret: base64 };
    const other = { ...create, sequence: { ...CUSTOMERS, name: "other" } };
    const requests = [
      ["CreateSequence", create],
      ["CreateSequence", { ...other, dryRun: true }],
      ["CreateSequence", other],
      ["CreateSequence", { ...create, secret: randomBytes(32).toString("base64") }],
      ["CreateSequence", { ...create, secret: SECRET.toString("hex") }],
      ["CreateSequence", { ...create, secret: `${base64}!` }],
      ["CreateSequence", { ...create, sequence: { ...CUSTOMERS, template: "{n}" } }],
      ["UpdateSequence", { name: "orders", template: "{secret32:13}", secret: base64 }],
      ["UpdateSequence", { name: "customers", headroom: "5000" }],
      ["AdvanceSequence", { name: "customers", past: "5000000" }],
      ["GetSequence", { name: "customers" }],
      ["ListSequences", {}],
      ["GetStatus", {}],
    ];
    const seen = [];
    for (const [method, json] of requests) seen.push((await asAdmin(method, { json })).text);
    seen.push((await asAdmin("CreateSequence", { body: `{"secret": ${base64}}` })).text);

    // Postgres quotes the row that it refuses, and a server passes on what its nodes say.
    const [url] = fleet.urls;
    await sql(url, "ALTER TABLE ticketd.sequences ADD CONSTRAINT sick CHECK (false) NOT VALID");
    const failing = [
      ["CreateSequence", { ...other, sequence: { ...CUSTOMERS, name: "failing" } }],
      ["UpdateSequence", { name: "customers", headroom: "6000" }],
    ];
    for (const [method, json] of failing) {
      const answer = await asAdmin(method, { json });
      expect(answer.status).not.toBe(200);
      seen.push(answer.text);
    }
    await sql(url, "ALTER TABLE ticketd.sequences DROP CONSTRAINT sick");

    for (const path of ["/", "/?find=customers", "/metrics"])
      seen.push(await (await server.http(path)).text());
    const connected = ["--server", server.address, "--token", ADMIN_TOKEN];
    const outputs = await Promise.all([
      ...[
        "status --json",
        "sequence show customers --json",
        "sequence list",
        "sequence export",
      ].map((command) => ticketd([...command.split(" "), ...connected])),
      fleet.tryCommand("check"),
    ]);
    for (const { code, stdout, stderr } of outputs) {
      expect(code, stderr).not.toBe(2);
      seen.push(stdout, stderr);
    }
    const everything = [...seen, ...fleet.servers.map(({ log }) => log)].join("\n");
    expect(everything).toContain("cus_{secret62:11}");
    // The start of each way to spell it, as a message may cut it short.
    const spellings = [SECRET.toString("hex"), base64, SECRET.toString("base64url")];
    for (const start of [
      ...spellings.map((text) => text.slice(0, 9)),
      SECRET.subarray(0, 5).join(),
    ])
      expect(everything.replace(/\s/g, "")).not.toContain(start);
  });
});
