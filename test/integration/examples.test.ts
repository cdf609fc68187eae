import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { createObfuscator, decodeSnowflake } from "../../client/codec/index.js";
import { Fleet, times } from "../support/fleet.js";
import { sql } from "../support/postgres.js";
import { programs, ROOT } from "../support/programs.js";
import { freePort, launch, mustRun, until } from "../support/resources.js";
import { ADMIN_TOKEN } from "../support/ticketd.js";

const CODE_KEY = "2B7E151628AED2A6ABF7158809CF4F3C";

describe.skipIf(!programs.postgres)("the examples", () => {
  let fleet, env, origins;
  const launchShortener = (more) =>
    launch(process.execPath, [join(ROOT, "dist/examples/url-shortener.js")], {
      env: { ...env, ...more },
    });

  beforeAll(async () => {
    fleet = await Fleet.start({ nodes: 1, servers: 1 });
    env = {
      DATABASE_URL: await fleet.nodes[0].createDatabase(),
      TICKETD_TOKEN: ADMIN_TOKEN,
      TICKETD_SERVER: `${fleet.servers[0].address}, `,
    };
    origins = await times(2, (at) => startShortener(at === 1 && { REDIRECT_STATUS: "301" }));
  });

  async function startShortener(more) {
    const LISTEN = `127.0.0.1:${await freePort()}`;
    const running = launchShortener({ LISTEN, ...more });
    await until(() => running.stdout || !running.alive);
    expect(running.stderr).toBe("");
    return `http://${LISTEN}`;
  }

  async function post(body, origin = origins[0]) {
    const response = await fetch(`${origin}/api/v1/data/shorten`, { method: "POST", body });
    return { status: response.status, ...(await response.json()) };
  }
  const shorten = (longUrl, origin) => post(JSON.stringify({ longUrl }), origin);
  async function follow(url) {
    const { status, headers } = await fetch(url, { redirect: "manual" });
    return [status, headers.get("location")];
  }

  test("two shorteners give a URL one code, and redirect as each is set to", async () => {
    const longUrl = "https://example.com/';DROP TABLE links--?é";
    const answers = await times(20, (at) => shorten(longUrl, origins[at % 2]));
    const [{ code, shortUrl }] = answers;
    expect(code).toMatch(/^[0-9a-zA-Z]{7}$/);
    expect(new Set(answers.map((answer) => answer.code)).size).toBe(1);
    expect(await follow(shortUrl)).toEqual([302, new URL(longUrl).href]);
    expect(await follow(`${origins[1]}/${code}/?utm=1`)).toEqual([301, new URL(longUrl).href]);
    const { autoIncrement } = await fleet.client.admin.getSequence("links");
    expect(autoIncrement.max).toBe(62n ** 7n - 1n);
    // Any service can read a code, since the template is the sequence's.
    const [{ id }] = await sql(env.DATABASE_URL, "SELECT id FROM links");
    expect((await fleet.client.parseText("links", code)).id).toBe(BigInt(id));
  });

  test("links that were made with an obfuscator and CODE_KEY keep their codes", async () => {
    const sequences = [{ name: "links", autoIncrement: { max: 62n ** 7n - 1n } }];
    const earlier = await Fleet.within(fleet.nodes, { sequences });
    const more = {
      TICKETD_TOKEN: ADMIN_TOKEN,
      TICKETD_SERVER: (await earlier.serve()).address,
      DATABASE_URL: await fleet.nodes[0].createDatabase(),
    };
    const keyless = launchShortener(more);
    expect([await keyless.exited, keyless.stderr]).toEqual([
      2,
      expect.stringContaining("CODE_KEY"),
    ]);
    const origin = await startShortener({ ...more, CODE_KEY });
    await sql(more.DATABASE_URL, "INSERT INTO links VALUES (11157, '', 'https://example.com/old')");
    expect(await follow(`${origin}/t7Z1jYa`)).toEqual([302, "https://example.com/old"]);
    const { encode } = createObfuscator({ key: Buffer.from(CODE_KEY, "hex"), length: 7 });
    expect(await follow(`${origin}/${encode(0n)}`)).toEqual([404, null]);
  });

  test("different URLs get different codes, and a URL may be typed loosely", async () => {
    const answers = await times(300, (at) => shorten(`http://example.com/${at}`, origins[at % 2]));
    expect(new Set(answers.map(({ code }) => code)).size).toBe(300);
    expect((await shorten(" HTTP://Example.com/7\r\n")).code).toBe(answers[7].code);
  });

  test.each([
    ['{"longUrl": "javascript:alert(1)"}', 400, /http:\/\/ or https:\/\//],
    ['{"longUrl": "example.com"}', 400, /http:\/\/ or https:\/\//],
    ['{"longUrl": 7}', 400, /must be a URL/],
    ["null", 400, /send JSON/],
    ["longUrl=x", 400, /send JSON/],
    [JSON.stringify({ longUrl: `http://example.com/${"x".repeat(5000)}` }), 400, /at most 4096/],
    ["x".repeat(1_000_000), 413, /at most 16384 bytes/],
  ])("the shortener refuses body %#", async (body, status, message) => {
    expect(await post(body)).toEqual({ status, error: expect.stringMatching(message) });
  });

  test.each(["/zzzzzzz", "/short", "/", "/api/v1/data/shorten"])(
    "GET %s is not found",
    async (path) => {
      expect(await follow(origins[0] + path)).toEqual([404, null]);
    },
  );

  test("the shortener names a setting that is wrong, without its value", async () => {
    const running = launchShortener({ CODE_KEY: "hunter2" });
    expect(await running.exited).toBe(2);
    expect(running.stderr).toBe("error: set CODE_KEY to 32 hex digits, and never change it\n");
    const another = launchShortener({ CODE_KEY });
    expect(await another.exited).toBe(2);
    expect(another.stderr).toBe("error: CODE_KEY is not the key of the sequence links\n");
  });

  test("the stubs alone get an ID", async () => {
    const args = [join(ROOT, "dist/examples/stubs-only.js"), fleet.servers[0].address];
    const { time } = decodeSnowflake(BigInt(await mustRun(process.execPath, args)));
    expect(Math.abs(time - Date.now())).toBeLessThan(60_000);
  });
});
