// Gapless sequences in virtual time: histories too narrow for chance to find.
import { describe, expect, test, vi } from "vitest";
import { ballotOf } from "../../server/core/protocol/ledger.js";
import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { ScopeView } from "../../server/core/strategies/gapless/scope-view.js";
import { inBrief } from "../support/numbers.js";
import { defer } from "../support/resources.js";
import { MemoryNode } from "./memory/node.js";
import { commandsOf, emptyHost, scenario } from "./scenario.js";

const ASKER = { name: "", cancelled: false };
const definition = defineGapless("numbers", {});

/** Three nodes with the sequence, and no server. Resolves to what the story does. */
const told = (story) =>
  scenario(async (world) => {
    const creator = world.start();
    await creator.issuer.catalog.create(definition);
    creator.process.alive = false;
    const serve = async (hosts) => {
      const server = world.start({ hosts });
      const numbers = await server.issuer.numbers("numbers");
      const assign = async (key, scope = "") => {
        const [result] = await numbers.assign([{ scope, key }], ASKER);
        return result.number ?? result.reason;
      };
      return Object.assign(server, { numbers, assign });
    };
    return story(Object.assign(world, { serve }));
  }, 3)();

/** What is left of a round whose server died: it proposed number 1 for a key, and only some accepted. */
function leaveRound(counter, key, promisers, acceptors) {
  const { membership } = promisers[0].node.row;
  const ballot = ballotOf(membership.version, counter, "dead");
  const roundOn = ({ instance }) => ({ membership, definition, revision: 0, instance, ballot });
  const entry = {
    kind: "assigned",
    scope: "",
    period: "",
    first: 1n,
    number: 1n,
    key,
    atMs: 1,
    caller: "",
  };
  const proposals = [{ scope: "", ballot, batch: { index: 1, entries: [entry] } }];
  const questions = [{ scope: "", keys: [], periods: [] }];
  for (const { node } of promisers) node.promise({ ...roundOn(node), questions });
  for (const { node } of acceptors)
    expect(node.accept({ ...roundOn(node), proposals }).outbid).toEqual([]);
}

function replace({ prototype }, method, replacement) {
  const real = prototype[method];
  const spy = vi.spyOn(prototype, method).mockImplementation(function (...args) {
    return replacement(real.apply(this, args));
  });
  defer(() => spy.mockRestore());
}

describe("a proposal that levelling has copied to a majority, though a higher one waits on the third node", () => {
  const history = () =>
    told(async ({ hosts: [a, b, c], serve, sleep }) => {
      leaveRound(1, "early", [a, b], [a]);
      leaveRound(2, "late", [b, c], [c]);
      const first = await serve([a, b]);
      await sleep(5000);
      expect(b.node.ledgers.get("numbers").scopes.get("").proposal.ballot).toContain("1.dead");
      const early = await first.assign("early");
      first.process.alive = false;
      return [early, await (await serve([b, c])).assign("late")];
    });

  test("is finished before its key is answered", async () => {
    expect(await history()).toEqual([1n, 2n]);
  });

  test("gives one number to two keys if the copy counts as a vote", async () => {
    replace(MemoryNode, "promise", (answer) => ({
      ...answer,
      reports: answer.reports.map((report) => ({ ...report, own: true })),
    }));
    expect(await history()).toEqual([1n, 1n]);
  });
});

describe("the survivor's proposal of a number that the lost majority gave to another key", () => {
  const history = () =>
    told(async (world) => {
      const [a, b, c] = world.hosts;
      leaveRound(1, "undecided", [a, b], [a]);
      leaveRound(2, "answered", [b, c], [b, c]);
      b.up = c.up = false;
      await commandsOf(world).recover([
        [2, emptyHost(world, "db4")],
        [3, emptyHost(world, "db5")],
      ]);
      const { issuer, numbers, assign } = await world.serve(world.hosts);
      expect(await assign("undecided")).toBe("SEQUENCE_CLOSED");
      await numbers.advance([{ scope: "", past: 1n }], {}, ASKER);
      await issuer.catalog.reopen("numbers");
      await assign("undecided");
      return inBrief((await numbers.list({ limit: 10 }, ASKER)).entries);
    });

  test("is void", async () => {
    expect(await history()).toEqual(["1 lost", "2 undecided"]);
  });

  test("would otherwise be finished", async () => {
    replace(ScopeView, "isVoid", () => false);
    expect(await history()).toEqual(["1 undecided"]);
  });
});

test("a server that is stopped after a promise proposes nothing under that ballot", () =>
  told(async ({ hosts, serve }) => {
    const { process, assign } = await serve(hosts);
    const ballots = { promise: new Set(), accept: new Set() };
    for (const { node } of hosts) {
      for (const step of ["promise", "accept"]) {
        node[step] = (request) => {
          if (ballots.promise.size === 0) process.suspend(60_000);
          ballots[step].add(request.ballot);
          return MemoryNode.prototype[step].call(node, request);
        };
      }
    }
    expect(await assign("key")).toBe(1n);
    expect([...ballots.accept]).toEqual([[...ballots.promise].at(-1)]);
    expect(ballots.promise.size).toBeGreaterThan(1);
  }));

test("a scope that loses every race holds up no other", () =>
  told(async ({ hosts, serve, scheduler }) => {
    const { assign } = await serve(hosts);
    for (const { node } of hosts) {
      node.accept = ({ proposals, ...request }) => {
        const others = proposals.filter(({ scope }) => scope !== "contested");
        const answer = MemoryNode.prototype.accept.call(node, { ...request, proposals: others });
        return { ...answer, outbid: others.length < proposals.length ? ["contested"] : [] };
      };
    }
    const contested = assign("key", "contested");
    const startedMs = scheduler.nowMs;
    for (let count = 1n; count <= 20n; count++)
      expect(await assign(`k${count}`, "calm")).toBe(count);
    expect(scheduler.nowMs - startedMs).toBeLessThan(2000);
    expect(await contested).toBe("TOO_MANY_WAITING");
  }));

test("the verdict shows rounds that fail beside sound nodes, and clears with no call", () =>
  told(async ({ hosts, serve, sleep }) => {
    const { assign, numbers } = await serve(hosts);
    for (const { node } of hosts.slice(1)) node.promise = () => ({ refused: "definition" });
    expect(await assign("key")).toBe("NO_MAJORITY");
    await sleep(10_000);
    expect(numbers.status().verdict).toMatchObject({
      state: "blocked",
      problems: [{ reason: "NO_MAJORITY" }],
    });
    for (const { node } of hosts) delete node.promise;
    await sleep(3000);
    expect(numbers.status().verdict.state).toBe("ok");
  }));

test("a server whose clock is a year fast gives numbers only to calls that have a date", () =>
  told(async ({ start, hosts }) => {
    const { issuer } = start({ hosts, skewMs: 366 * 86_400_000 });
    await start().issuer.catalog.create(defineGapless("dated", { dated: { period: "year" } }));
    const requests = [
      { scope: "", key: "a" },
      { scope: "", key: "b", date: "2026-01-05" },
    ];
    expect(await (await issuer.numbers("dated")).assign(requests, ASKER)).toMatchObject([
      { reason: "CLOCK_OUT_OF_LINE" },
      { period: "2026-01-01", number: 1n },
    ]);
  }));

test("levelling reads only the scopes that were written since it last ran, also after a restart", () =>
  told(async ({ hosts, serve, sleep }) => {
    const { assign } = await serve(hosts);
    const awayWhile = async (host, work) => {
      host.crash();
      await work();
      await sleep(3000);
      host.up = true;
      await sleep(10_000);
    };
    await awayWhile(hosts[2], () =>
      Promise.all(
        Array.from({ length: 700 }, (_, at) => at).map(async (at) => {
          await sleep(20 * at);
          await assign("key", `scope-${at}`);
        }),
      ),
    );
    // What was copied is news to the others, so they look at it once.
    await awayWhile(hosts[0], () => {});
    const read = new Set();
    replace(MemoryNode, "readHeads", (answer) => {
      for (const { scope } of answer.heads) read.add(scope);
      return answer;
    });
    await awayWhile(hosts[2], () => assign("missed", "scope-7"));
    expect([...read]).toEqual(["scope-7"]);
    const { scopes } = hosts[2].node.ledgers.get("numbers");
    expect([scopes.size, scopes.get("scope-7").proposal.batch.index]).toEqual([700, 2]);
  }));

test("a successor is not taken to have forgotten the writes of the node that it replaced", () =>
  told(async (world) => {
    const [a, b, c] = world.hosts;
    // Only the third node knows how often it has written.
    for (const counter of [1, 2, 3]) leaveRound(counter, "key", [c], []);
    const [heir, other] = [emptyHost(world, "db4"), emptyHost(world, "db5")];
    await commandsOf(world).recover([[3, heir]], [], [a, b]);
    // A later recovery is shown the old node, and gathers its marks.
    await commandsOf(world).recover([[2, other]], [], [a, heir, c]);
    const marksOn = ({ node }) => node.sequences.get("numbers").marks;
    expect(marksOn(other)).toEqual(expect.arrayContaining(marksOn(c)));

    heir.crash();
    heir.up = true;
    const { assign } = await world.serve([a, other, heir]);
    await world.sleep(10_000);
    expect(heir.node.isFenced()).toBe(false);
    expect(await assign("key")).toBe(1n);
  }));
