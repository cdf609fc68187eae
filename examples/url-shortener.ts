// A URL shortener. A link's primary key is a prefetched ID, and its code is that ID's text.
// docs/demo.md lists its routes and settings.
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import pg from "pg";
import { createClient, TicketdError } from "ticketd/client";
import { createTemplate } from "ticketd/codec";

const TEMPLATE = "{secret62:7}";
/** Keeps every ID within seven characters. */
const MAX_ID = 62n ** 7n - 1n;
const MAX_BODY_BYTES = 16_384;
const MAX_URL_LENGTH = 4096;

function quit(message: string): never {
  console.error(`error: ${message}`);
  process.exit(2);
}

function setting(name: string, form: RegExp, hint: string, fallback = ""): string {
  const value = (process.env[name] ?? fallback).trim();
  return form.test(value) ? value : quit(`set ${name} to ${hint}`);
}

const listen = setting("LISTEN", /^[\w.-]+:\d+$/, "HOST:PORT", "127.0.0.1:8080");
const databaseUrl = setting("DATABASE_URL", /^postgres(ql)?:\/\//, "a Postgres URL");
const key = setting("CODE_KEY", /^([\da-f]{32})?$/i, "32 hex digits, and never change it");
const redirectStatus = Number(setting("REDIRECT_STATUS", /^30[12]$/, "301 or 302", "302"));
const servers = setting("TICKETD_SERVER", /\S/, "HOST:PORT,...", "127.0.0.1:50051");

const client = createClient({ servers: servers.split(/[\s,]+/), token: process.env.TICKETD_TOKEN });
const givenKey = key ? Buffer.from(key, "hex") : undefined;

// Every instance does this at its start. Without CODE_KEY, ticketd makes the key and keeps it.
const sequence = await client.admin.getSequence("links").catch(async (error: unknown) => {
  if (!(error instanceof TicketdError && error.reason === "UNKNOWN_SEQUENCE")) throw error;
  const definition = { name: "links", autoIncrement: { max: MAX_ID }, template: TEMPLATE };
  return (await client.admin.createSequence(definition, { secret: givenKey })).sequence;
});
// A sequence with no template has no key. With CODE_KEY, the template gives the codes that it had.
const secret = (await client.admin.getSecret("links")) ?? givenKey;
if (!secret) quit("set CODE_KEY to the key with which the stored links were made");
if (givenKey && !givenKey.equals(secret)) quit("CODE_KEY is not the key of the sequence links");
const codes = createTemplate({ ...sequence, template: TEMPLATE }, { secret });
const ids = client.prefetch("links");

const db = new pg.Pool({
  connectionString: databaseUrl,
  connectionTimeoutMillis: 5000,
  query_timeout: 5000,
});
db.on("error", (error) => console.error(error.message));
// Unique by digest, since a long URL does not fit in an index. The lock is for a shared first start.
await db.query(`SELECT pg_advisory_xact_lock(1); CREATE TABLE IF NOT EXISTS links (
  id bigint PRIMARY KEY, digest bytea NOT NULL UNIQUE, long_url text NOT NULL)`);

class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

async function readLongUrl(request: IncomingMessage): Promise<string> {
  let body = Buffer.alloc(0);
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    body = Buffer.concat([body, chunk as Buffer]);
    if (body.length > MAX_BODY_BYTES)
      throw new Refusal(413, `send at most ${MAX_BODY_BYTES} bytes`);
  }
  let longUrl: unknown;
  try {
    ({ longUrl } = JSON.parse(body.toString()) as { longUrl?: unknown });
  } catch {
    throw new Refusal(400, 'send JSON such as {"longUrl": "https://example.com/"}');
  }
  const url = typeof longUrl === "string" ? URL.parse(longUrl) : null;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new Refusal(400, "longUrl must be a URL that starts with http:// or https://");
  }
  if (url.href.length <= MAX_URL_LENGTH) return url.href;
  throw new Refusal(400, `longUrl must be at most ${MAX_URL_LENGTH} characters`);
}

/** A URL that is there already keeps its ID, and the one drawn here is only a gap. */
async function shorten(longUrl: string): Promise<string> {
  const { rows } = await db.query<{ id: string }>(
    `INSERT INTO links VALUES ($1, sha256(convert_to($2, 'UTF8')), $2)
     ON CONFLICT (digest) DO UPDATE SET digest = links.digest RETURNING id`,
    [await ids.next(), longUrl],
  );
  return codes.format(BigInt((rows[0] as { id: string }).id));
}

async function expand(code: string): Promise<string> {
  const query = "SELECT long_url FROM links WHERE id = $1";
  const [link] = (await db.query<{ long_url: string }>(query, [codes.parse(code).id])).rows;
  if (link) return link.long_url;
  throw new Refusal(404, "no link has this code");
}

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/json" });
  response.end(`${JSON.stringify(body)}\n`);
}

async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = "", headers } = request;
  const path = request.url?.replace(/\/?(\?.*)?$/, "") ?? "";
  if (method === "POST" && path === "/api/v1/data/shorten") {
    const longUrl = await readLongUrl(request);
    const code = await shorten(longUrl);
    sendJson(response, 200, {
      code,
      shortUrl: `http://${headers.host ?? listen}/${code}`,
      longUrl,
    });
  } else if (["GET", "HEAD"].includes(method) && /^\/[0-9a-zA-Z]{7}$/.test(path)) {
    response.writeHead(redirectStatus, { location: await expand(path.slice(1)) }).end();
  } else {
    throw new Refusal(404, "try POST /api/v1/data/shorten, or GET /CODE");
  }
}

const [host, port] = listen.split(":");
createServer((request, response) => {
  route(request, response).catch((error: unknown) => {
    request.resume();
    if (error instanceof Refusal) {
      sendJson(response, error.status, { error: error.message });
    } else if (error instanceof TicketdError && error.reason === "INVALID_ID") {
      sendJson(response, 404, { error: "no link has this code" });
    } else {
      console.error(String(error));
      sendJson(response, 503, { error: "IDs or the database are unavailable. Try again" });
    }
  });
}).listen(Number(port), host, () => console.log(`listening on http://${listen}`));
