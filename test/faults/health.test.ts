// What `check`, `status`, the probes and the commands say of a cluster that cannot do its work.
import { beforeAll, describe, expect, test } from "vitest";
import { withLocks } from "../../server/core/commands/survey.js";
import { remoteDatabase } from "../../server/postgres/remote.js";
import { systemRuntime } from "../../server/system/runtime.js";
import { Fleet } from "../support/fleet.js";
import { openClient, Postgres, sql } from "../support/postgres.js";
import { programs } from "../support/programs.js";
import { launch, until } from "../support/resources.js";
import { BIN, dbFlags, ENV, ticketd } from "../support/ticketd.js";

describe.skipIf(!programs.postgres)("it shows when", () => {
  let postgres;
  beforeAll(async () => void (postgres = await Postgres.create()));

  test("every worker number is closed, with the time at which they open", async () => {
    const fleet = await Fleet.within([postgres, postgres]);
    for (const [at, url] of fleet.urls.entries())
      expect(await fleet.tryCommand("node", "recover", `${at + 1}=${url}`)).toMatchObject({
        code: 0,
      });
    // No call has asked this server for the sequence.
    const { address, metric } = await fleet.serve();
    const closed = {
      code: 1,
      stdout: expect.stringMatching(/"default" is closed .* until 20\d\d-\S+Z/),
    };
    expect(await fleet.tryCommand("check")).toMatchObject(closed);
    expect(await ticketd(["status", "--server", address])).toMatchObject(closed);
    expect(await metric("ticketd_free_worker_numbers")).toBe(0);
  });

  test("there is no node, and only a sequence that is out of use has a reserve", async () => {
    const fleet = await Fleet.within([postgres], { sequences: ["orders", "idle"] });
    const { client, http } = await fleet.serve({ reserveAheadMs: 1000 }, { timeoutMs: 500 });
    for (const name of ["idle", "orders"]) await until(() => client.next(name));
    await postgres.stop("immediate");
    expect((await http("/readyz")).status).toBe(200);
    await until(async () => {
      await client.nextBatch("orders", 300).catch(() => {});
      return (await http("/readyz")).status === 503;
    });
    expect((await http("/livez")).status).toBe(200);
  });

  test("a frozen command holds the lock, with the backend to end", async () => {
    const { urls } = await Fleet.within([postgres]);
    const add = [BIN, "node", "add", await postgres.createDatabase(), ...dbFlags(urls)];
    // The command takes its locks, and then stays at its first write until it is frozen.
    const obstacle = await openClient(urls[0]);
    await obstacle.query("BEGIN; LOCK ticketd.node IN EXCLUSIVE MODE");
    const frozen = launch(process.execPath, add, { env: ENV });
    const holders = () => sql(urls[0], "SELECT pid FROM pg_locks WHERE locktype = 'advisory'");
    await until(async () => (await holders()).length === 2);
    frozen.child.kill("SIGSTOP");
    await obstacle.end();

    const holder = /backend pid (\d+), connected from 127\.0\.0\.1; `(SELECT .*?)` ends it/;
    const hurried = { ...systemRuntime, after: (_, act) => systemRuntime.after(0, act) };
    const said = [];
    const context = { runtime: hurried, say: (line) => said.push(line) };
    const { message } = await withLocks(urls.map(remoteDatabase), context, async () => ({})).catch(
      (error) => error,
    );
    expect([...said, message]).toEqual(Array(2).fill(expect.stringMatching(holder)));
    const [, pid, cure] = holder.exec(message);
    expect(await holders()).toContainEqual({ pid: Number(pid) });
    await sql(urls[0], cure);
    expect(await ticketd(["migrate", ...dbFlags(urls)])).toMatchObject({ code: 0 });
  });
});
