// Nodes lose what they committed. Every draw is from a new server, so that no memory helps.
import { beforeEach, afterEach, describe, expect, test } from "vitest";
import { connect, times } from "../support/fleet.js";
import { serve } from "../support/in-process.js";
import { Ledger } from "../support/ledger.js";
import { Postgres } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { until } from "../support/resources.js";
import { dbFlags, mustTicketd, ticketd } from "../support/ticketd.js";

describe.skipIf(!programs.postgres)("no ID repeats after", () => {
  let a, b, ledger;
  beforeEach(async () => {
    [a, b] = await times(2, () => Postgres.create());
    ledger = new Ledger();
    await mustTicketd(["init", ...dbFlags([a.url, b.url])]);
    await onNewServer(({ admin }) => admin.createSequence({ name: "orders", autoIncrement: {} }));
  });
  afterEach(() => expect(ledger.repeats()).toBe(0));

  async function onNewServer(work, db = [a.url, b.url]) {
    const server = await serve({ db });
    return work(connect(server)).finally(() => server.close());
  }

  async function draw(db) {
    const ids = await onNewServer((client) => client.nextBatch("orders", 5000), db);
    ledger.add(ids);
    return ids[0];
  }

  /** Draws until the node at `offset` has given some. */
  async function drawFrom(offset, db) {
    await until(async () => (await draw(db)) % 2n === BigInt(offset % 2));
  }

  test("an old copy of a data directory is put back", async () => {
    const putBack = await b.baseBackup();
    await drawFrom(2);
    await putBack();
    // A server picks either node first, so it takes a few of them.
    for (let servers = 0; servers < 6; servers++) await draw();
    expect((await ticketd(["check", ...dbFlags([a.url, b.url])])).stdout).toMatch(/node recover 2/);
    await mustTicketd(["node", "recover", "2", ...dbFlags([a.url, b.url])]);
    await drawFrom(2);
  });

  test("a pg_dump is restored", async () => {
    const dump = await b.dump();
    await drawFrom(2);
    await b.restore(dump);
    await expect(draw([b.url])).rejects.toThrow(/is fenced/);
    await drawFrom(1);
    await mustTicketd(["node", "recover", `2=${b.url}`, "--db", a.url]);
    await draw([b.url]);
  });

  test("a node that reserved while its peer was down is lost and recovered", async () => {
    await a.stop();
    await drawFrom(2);
    await b.stop("immediate");
    await a.start();
    const heir = await a.createDatabase();
    await mustTicketd(["node", "recover", `2=${heir}`, "--db", a.url]);
    expect(await draw([heir])).toBeGreaterThan(2n ** 40n);
    await expect(onNewServer((client) => client.next(), [heir])).rejects.toThrow(
      /closed after a recovery, until/,
    );
  });

  test("a node is forced out, and another is added at its offset", async () => {
    await a.stop();
    await drawFrom(2);
    await b.stop("immediate");
    await a.start();
    await mustTicketd(["node", "remove", "2", "--force", ...dbFlags([a.url, b.url])]);
    const heir = await a.createDatabase();
    await mustTicketd(["node", "add", heir, "--db", a.url]);
    await b.start();
    await drawFrom(2, [a.url, b.url, heir]);
  });

  test("every node is restored from an old dump and recovered", async () => {
    const dumps = [await a.dump(), await b.dump()];
    const restoreAll = async (...flags) => {
      await Promise.all([a, b].map((node, at) => node.restore(dumps[at])));
      await expect(draw()).rejects.toThrow(/is fenced/);
      const { stderr } = await ticketd(["node", "recover", `1=${a.url}`, `2=${b.url}`, ...flags]);
      expect(stderr).toMatch(/No node survived, so this assumed/);
      await drawFrom(1);
      await drawFrom(2);
    };
    await drawFrom(1);
    await drawFrom(2);
    await restoreAll();
    // That recovery skipped headroom which the dumps know nothing of.
    await restoreAll("--past", `orders=${ledger.sorted().at(-1)}`);
  });

  test("a crash of a node that has synchronous_commit=off", async () => {
    await a.stop();
    for (let crashes = 0; crashes < 3; crashes++) {
      await b.stop("immediate");
      await b.start({ synchronous_commit: "off", wal_writer_delay: "10s" });
      await mustTicketd(["node", "resume", "2", "--db", b.url]);
      await drawFrom(2);
    }
  });
});
