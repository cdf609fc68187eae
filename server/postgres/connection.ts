import { connect, Socket } from "node:net";
import pg from "pg";
import { performance } from "../../client/common/real-time.js";
import { logIn, type LoginRules } from "./login.js";
import { type Query, replicated } from "./statements.js";

/** TLS and SCRAM take about seven round trips, and a round trip may take up to a second. */
export const CONNECT_MS = 10_000;
/** A frozen Postgres never confirms a cancel, and must not hold up the exit for long. */
const CANCEL_MS = 1000;
/** What a CancelRequest has in the place of a protocol version. */
const CANCEL_CODE = 80877102;

/** A broken connection also fails its query, but an `error` event with no listener ends the process. */
const ignore = () => undefined;

export interface ConnectionConfig extends pg.ClientConfig {
  login?: LoginRules;
}

/** One connection to Postgres, with what pg's client lacks. */
export class PgConnection {
  readonly client: pg.Client;
  readonly socket = new Socket();
  readonly createdAtMs = performance.now();
  readonly #login: LoginRules | undefined;
  #closed = false;

  constructor({ login, ...config }: ConnectionConfig) {
    this.#login = login;
    this.client = new pg.Client({
      ...config,
      connectionTimeoutMillis: config.connectionTimeoutMillis ?? CONNECT_MS,
      stream: () => this.socket,
      pipeline: true,
    });
    this.client.on("error", ignore);
  }

  connect(): Promise<void> {
    return logIn(this.client, this.#login);
  }

  /** As the other end named them at the start. A pooler gives its own. */
  get backend(): { processID: number; secretKey: number } {
    return this.client as unknown as PgConnection["backend"];
  }

  get #running(): boolean {
    const { readyForQuery } = this.client as { readyForQuery?: boolean };
    return readyForQuery === false;
  }

  readonly query: Query = (text, values) =>
    replicated(this.client, () => this.client.query(text, values));

  /** Asks Postgres to end the running statement. Closing would not: a waiting backend never looks. */
  cancel(): void {
    const { host, port } = this.client;
    const request = Buffer.alloc(16);
    const fields = [request.length, CANCEL_CODE, this.backend.processID, this.backend.secretKey];
    for (const [at, value] of fields.entries()) request.writeInt32BE(value, 4 * at);
    const socket = host.startsWith("/") ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, host);
    socket.on("error", ignore).resume().write(request);
    socket.setTimeout(CANCEL_MS, () => socket.destroy());
  }

  /** Ends a running statement too. `client.end()` alone hangs on a frozen Postgres. */
  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    if (this.#running) this.cancel();
    this.client.end().catch(ignore);
    this.socket.destroy();
  }
}
