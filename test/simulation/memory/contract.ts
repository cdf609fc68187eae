// A simulated node and a real one behind one face, for the suites that hold them to the same answers.
//
// Each has the methods of a `Session`, and:
// - `expecting({ instance, receipts })`: the node as a server reaches it. Another instance answers `{ met }`.
// - `restart()`: resolves to the name of the new instance. The first is called FIRST_INSTANCE.
// - `fence()`, as a promotion does, and `setClock(ms)`.
import pg from "pg";
import { OtherInstance } from "../../../server/core/protocol/node.js";
import { sqlNode } from "../../../server/postgres/sql-node.js";
import { sqlSession } from "../../../server/postgres/sql-session.js";
import { defer } from "../../support/resources.js";
import { MemoryNode } from "./node.js";

export const NOW = Date.UTC(2026, 5, 1);
export const FIRST_INSTANCE = "identity";

const instanceName = (restarts) => FIRST_INSTANCE + "+".repeat(restarts);

export function memoryNode() {
  let [nowMs, restarts] = [NOW, 0];
  const node = new MemoryNode(FIRST_INSTANCE, () => nowMs);
  node.migrate();
  const answer = (expected, method, request) => {
    if (method === "describe") return node.describe(expected);
    if (method === "showReceipt")
      return node.describe({ ...expected, receipts: { [request.nodeId]: request } });
    if (!node.runsStatementFor(expected.instance)) return { met: node.instance };
    return node[method]({ ...request, receipts: expected.receipts });
  };
  return Object.assign(node, {
    expecting: (expected) =>
      new Proxy({}, { get: (_, method) => (request) => answer(expected, method, request) }),
    restart: () => (node.instance = instanceName(++restarts)),
    fence: () => void (node.identity += "'"),
    setClock: (ms) => void (nowMs = ms),
  });
}

/** A blank node in a Postgres process, which `restart` stops and starts. */
export async function postgresNode(postgres, url = postgres.url) {
  const connect = async () => {
    await postgres.start();
    const client = new pg.Client({ connectionString: url, pipeline: true });
    await client.on("error", () => {}).connect();
    defer(() => client.end());
    return client;
  };
  return nodeOn(await connect(), () => postgres.stop().then(connect));
}

/** A blank node on any connection. Without `reconnect`, a restart is what a backend's crash leaves. */
export async function nodeOn(first, reconnect) {
  const node = { client: first };
  const query = (text, values) => node.client.query(text, values);
  /** What ticketd.instance() gave, after so many restarts. */
  const instances = [];
  const toName = (real) =>
    instances.includes(real) ? instanceName(instances.indexOf(real)) : real;
  const toReal = (name) => instances.find((real) => toName(real) === name) ?? name;
  const named = (methodsOf) =>
    Object.fromEntries(
      Object.keys(methodsOf()).map((method) => [
        method,
        async (request) => {
          try {
            return renamed(await methodsOf()[method](renamed(request, toReal)), toName);
          } catch (error) {
            if (error instanceof OtherInstance) return { met: toName(error.instance) };
            throw error;
          }
        },
      ]),
    );
  const session = () => sqlSession(node.client, () => {});
  const meet = async () => instanceName(instances.push((await session().describe()).instance) - 1);
  const setClock = async (ms) => {
    await query(`CREATE OR REPLACE FUNCTION ticketd.clock_ms() RETURNS bigint LANGUAGE sql
      AS 'SELECT ${ms}::bigint'`);
  };

  await query("DROP SCHEMA IF EXISTS ticketd CASCADE");
  await session().migrate();
  await setClock(NOW);
  await meet();
  return Object.assign(node, named(session), {
    expecting: (expected) => named(() => sqlNode(query, () => renamed(expected, toReal))),
    async restart() {
      if (reconnect) node.client = await reconnect();
      else await query("DELETE FROM ticketd.run");
      return meet();
    },
    fence: async () => void (await query("UPDATE ticketd.node SET identity = 'of the original'")),
    setClock,
  });
}

/** A copy, with each field `instance` renamed. */
function renamed(value, rename) {
  if (Array.isArray(value)) return value.map((item) => renamed(item, rename));
  if (value?.constructor !== Object) return value;
  const rule = ([key, item]) => [key, key === "instance" ? rename(item) : renamed(item, rename)];
  return Object.fromEntries(Object.entries(value).map(rule));
}
