// Histories of a gapless sequence that chance seldom comes upon. Each throws a fault if a rule is missing.
import { ballotAfter, ballotOf } from "../../server/core/protocol/ledger.js";
import { copyLedger } from "../../server/core/strategies/gapless/copy.js";
import { defineGapless } from "../../server/core/strategies/gapless/definition.js";
import { inBrief } from "../support/numbers.js";
import { Fault } from "./judge.js";
import { commandsOf, emptyHost } from "./scenario.js";

export const ASKER = { name: "", cancelled: false };
const definition = defineGapless("numbers", {});

/** A story that begins with the sequence and no server. `world.serve(hosts)` starts one. */
export const withNumbers = (story) => async (world) => {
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
    const list = () =>
      numbers.list({ limit: 10 }, ASKER).then(
        ({ entries }) => inBrief(entries).join(", "),
        ({ message }) => message,
      );
    return Object.assign(server, { numbers, assign, list });
  };
  const expect = (what, got, wanted) => {
    if (got === wanted) return;
    throw new Fault(`"numbers" at ${world.scheduler.nowMs} ms: ${what} is ${got}, not ${wanted}`);
  };
  return story(Object.assign(world, { serve, expect }));
};

const requestOn = ({ row, instance }) => ({
  membership: row.membership,
  definition,
  revision: 0,
  instance,
});

/** What is left of a round whose server died: it proposed numbers from 1 for these keys, and only some accepted. */
export function leaveRound(counter, keys, promisers, acceptors) {
  const ballot = ballotOf(promisers[0].node.row.membership.version, counter, "dead");
  const entries = [keys].flat().map((key, at) => {
    const number = BigInt(at + 1);
    return {
      kind: "assigned",
      scope: "",
      period: "",
      first: number,
      number,
      key,
      atMs: 1,
      caller: "",
    };
  });
  const proposal = { scope: "", ballot, batch: { index: 1, entries } };
  const questions = [{ scope: "", keys: [], periods: [] }];
  for (const { node } of promisers) node.promise({ ...requestOn(node), ballot, questions });
  for (const { node } of acceptors) {
    const { outbid } = node.accept({ ...requestOn(node), ballot, proposals: [proposal] });
    if (outbid.length > 0) throw new Error("the round was outbid");
  }
  return proposal;
}

const settleOn = ({ node }, proposal) => node.settle({ ...requestOn(node), decided: [proposal] });

/** Dumps every node, restores the dumps elsewhere, and recovers with no survivor. */
export async function restoreAll(world) {
  const targets = world.hosts.map((host, at) => {
    const restored = emptyHost(world, `restored${at + 1}`);
    restored.node.restore(host.node.backup());
    host.up = false;
    return [at + 1, restored];
  });
  await commandsOf(world).recover(targets, [], []);
}

const restoreAfter = (end) => async (world) => {
  const server = await world.serve(world.hosts);
  for (const key of ["i1", "i2", "i3"]) await server.assign(key);
  await end(server, world);
  await restoreAll(world);
  world.expect("the ledger", await (await world.serve(world.hosts)).list(), "1 i1, 2 i2, 3 i3");
};

export const restoreAfterStop = restoreAfter(async ({ issuer, process }) => {
  await issuer.finish();
  process.alive = false;
});

export const restoreAfterCrash = restoreAfter(async ({ process }, world) => {
  process.alive = false;
  const other = world.start();
  await world.sleep(5000);
  other.process.alive = false;
});

/** The settle of a decided proposal reaches a node that has another, which was never decided. */
export async function overtakenProposal({ hosts: [a, b, c], serve, expect }) {
  leaveRound(1, "overtaken", [a, b], [a]);
  const decided = leaveRound(2, "decided", [b, c], [b, c]);
  for (const host of [a, b, c]) settleOn(host, decided);
  expect("the ledger", await (await serve([a, b])).list(), "1 decided");
}

/** The same node is copied the decided batch, and has not been copied its proposal. */
export async function batchCopiedFirst({ hosts: [a, b, c], expect }) {
  leaveRound(1, "overtaken", [a, b], [a]);
  const { batch } = leaveRound(2, ["decided", "too"], [b, c], [b, c]);
  a.node.copyLedger({ ...requestOn(a.node), era: 0, batches: [{ scope: "", ...batch }] });
  const questions = [{ scope: "", keys: [], periods: [] }];
  const [{ proposal }] = a.node.readScopes({ ...requestOn(a.node), questions }).reports;
  expect("what the overtaken proposal has settled", proposal.settled, undefined);
}

/** Of the two nodes that accepted a batch, one settles it and the other is lost. */
export async function settledOnOne(world) {
  const [a, b, c] = world.hosts;
  settleOn(a, leaveRound(1, ["x", "y"], [a, b], [a, b]));
  // Levelling would mend it.
  c.node.copyLedger = () => ({ conflicts: [] });
  const first = await world.serve([a, c]);
  await first.assign("z");
  first.process.alive = false;
  world.expect("the number of x", await (await world.serve([b, c])).assign("x"), 1n);
}

/** A server has just numbered z on every node. The third lacks x, which came before. */
export async function withLaggard({ hosts: [a, b, c], serve, sleep }) {
  // Levelling would mend it.
  c.node.copyLedger = () => ({ conflicts: [] });
  const before = await serve([a, b]);
  for (const key of ["x", "y"]) await before.assign(key);
  before.process.alive = false;
  const server = await serve([a, b, c]);
  await server.assign("z");
  await sleep(200);
  return { server, laggard: c.node };
}

/** A retry goes out with no promise. The one node that lacks its key accepts it, and its server dies. */
export async function retryOnLaggard(world) {
  const { hosts, serve, sleep, expect } = world;
  const { server, laggard } = await withLaggard(world);
  for (const { node } of hosts) node.promise = () => ({ refused: "unfit" });
  void server.assign("x");
  await sleep(200);
  server.process.alive = false;
  for (const { node } of hosts) delete node.promise;
  const [{ key }] = laggard.ledgers.get("numbers").scopes.get("").proposal.batch.entries;
  if (key !== "x") throw new Error("the retry was not proposed");
  const next = await serve([hosts[0], hosts[2]]);
  await next.assign("w");
  expect("the ledger", await next.list(), "1 x, 2 y, 3 z, 4 w");
}

/** While a server is suspended, another image of it uses its next ballot, on two nodes. */
export async function imageGoesOn({ hosts: [a, b, c], serve, sleep, expect }) {
  c.node.copyLedger = () => ({ conflicts: [] });
  const server = await serve([a, b, c]);
  await server.assign("x");
  await sleep(50);
  // All that a process sees of a suspension.
  server.process.skewMs = 11_000;
  const { ballot: last, batch: previous } = a.node.ledgers.get("numbers").scopes.get("").proposal;
  const entries = [{ ...previous.entries[0], first: 2n, number: 2n, key: "image" }];
  const ballot = ballotAfter(last);
  const proposals = [{ scope: "", ballot, batch: { index: 2, entries }, previous }];
  for (const { node } of [a, b]) node.accept({ ...requestOn(node), ballot, proposals });
  const accepted = [];
  const accept = c.node.accept.bind(c.node);
  c.node.accept = (request) => (accepted.push(request.ballot), accept(request));
  await server.assign("y");
  await sleep(2000);
  expect("whether one ballot had two proposals", accepted.includes(ballot), false);
  expect("the ledger", await server.list(), "1 x, 2 image, 3 y");
}

/** A settle that was held up reaches a node after the others have recorded its batch as lost. */
export async function settleAfterClosing(world) {
  const [a, b, c] = world.hosts;
  const late = leaveRound(1, "late", [a, b, c], [a, b, c]);
  b.up = c.up = false;
  const [d, e] = [emptyHost(world, "db4"), emptyHost(world, "db5")];
  await commandsOf(world).recover([
    [2, d],
    [3, e],
  ]);
  const { numbers, process } = await world.serve([d, e]);
  await numbers.advance([{ scope: "", past: 2n }], {}, ASKER);
  process.alive = false;
  settleOn(a, late);
  world.expect("the ledger", await (await world.serve([a, d])).list(), "1 lost, 2 lost");
}

/** Two nodes lose a scope to a careless hand, and a server numbers it anew. */
export async function damagedMajority({ hosts: [a, b, c], expect }) {
  const first = leaveRound(1, "first", [a, b, c], [a, b, c]);
  for (const host of [a, b, c]) settleOn(host, first);
  for (const { node } of [a, b]) node.ledgers.get("numbers").scopes.clear();
  const second = leaveRound(2, "second", [a, b], [a, b]);
  const answer = c.node.accept({
    ...requestOn(c.node),
    ballot: second.ballot,
    proposals: [second],
  });
  expect("the count of conflicts on the third node", answer.conflicts.length, 1);
}

/** A process of schema 3 levels a node that was away, and drops the fields that it does not know. */
export async function olderLeveller({ hosts: [a, b, c], serve, sleep, expect }) {
  const first = await serve([a, b]);
  await first.assign("key");
  await first.issuer.finish();
  first.process.alive = false;
  await sleep(1000);
  const asText = (_, value) => (typeof value === "bigint" ? `${value}n` : value);
  const strip = (answer) =>
    JSON.parse(JSON.stringify(answer, asText), (key, value) =>
      key === "date" ? undefined : /^\d+n$/.test(value) ? BigInt(value.slice(0, -1)) : value,
    );
  const linkTo = ({ node }) => {
    const older = new Proxy(
      {},
      { get: (_, method) => (request) => strip(node[method]({ ...request, schemaVersion: 3 })) },
    );
    const run = async (statement) => statement(older);
    return { read: run, write: run };
  };
  const { membership } = a.node.row;
  await copyLedger({ definition }, { sources: [linkTo(a)], target: linkTo(c), membership });
  expect("the ledger", await (await serve([b, c])).list(), "1 key");
}
