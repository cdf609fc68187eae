// An ordered sequence on three nodes and three servers, beside a Postgres sequence and etcd.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Fleet } from "../../test/support/fleet.js";
import { stubsOf } from "../../test/support/in-process.js";
import { programs } from "../../test/support/programs.js";
import { until } from "../../test/support/resources.js";
import { startEtcd } from "./etcd.js";
import {
  clientOf,
  closedLoop,
  compare,
  median,
  ratesInTurn,
  repeatCheck,
  report,
  spread,
  waitsDuring,
} from "./measure.js";
import { startNextval } from "./peers.js";

const SEQUENCE = "invoices";
const CALLERS = [1, 64, 1000];
const RACING_CALLERS = 64;
const FAULT_MS = 2000;
const FAULT_CALLS_A_SECOND = 200;
/** Calls that are tried again would otherwise pile up during the election, and lengthen it. */
const ETCD_CALLS_A_SECOND = 10;
const NO_ETCD = "missing: micromamba install -p .tools -c conda-forge etcd";

/** The same call, checked to give more than every call that had returned before it began. */
function inOrder(call) {
  let highest = 0n;
  return async () => {
    const before = highest;
    const id = await call();
    if (!(id > before)) assert.fail(`${id} was asked for after ${before} had been returned`);
    if (id > highest) highest = id;
    return id;
  };
}

async function rates({ next, nextval, etcd, rounds }) {
  // Straight to the leader, which is etcd's quickest way.
  const leader = await etcd?.leader();
  const calls = [next, inOrder(nextval), ...(leader ? [inOrder(() => leader.next())] : [])];
  const rows = [];
  for (const callers of CALLERS) {
    const sides = calls.map((call) => () => closedLoop(callers, call, repeatCheck()));
    const [ourRounds, ...peers] = await ratesInTurn(rounds, sides);
    for (const [at, peer] of ["Postgres nextval", "etcd, a put's revision"].entries()) {
      const { ours, theirs, ratio, spread } = compare(ourRounds, peers[at] ?? []);
      rows.push(
        peers[at]
          ? [callers, ours, peer, theirs, ratio, spread, ""]
          : [callers, ours, peer, "", "", "", NO_ETCD],
      );
    }
  }
  return report(
    "Ordered IDs a second, from client.next(). A failed call would have ended the run",
    ["callers", "ticketd", "beside", "its rate", "ratio", "its spread"],
    rows,
  );
}

/** Plain stubs do not route, so the servers race for the same values. */
async function racing({ fleet, rounds }) {
  const stubs = fleet.servers.map((server) => stubsOf(server));
  let [turn, failed, count, lowest, highest] = [0, 0, 0, undefined, 0n];
  const next = inOrder(async () => {
    for (const endMs = performance.now() + 30_000; ; failed++) {
      const { id, message } = await stubs[turn++ % stubs.length].call("next", {
        sequence: SEQUENCE,
      });
      assert(performance.now() < endMs, message);
      if (id === undefined) continue;
      count++;
      if (!(lowest <= id)) lowest = id;
      if (id > highest) highest = id;
      return id;
    }
  });
  const [perSecond] = await ratesInTurn(rounds, [
    () => closedLoop(RACING_CALLERS, next, repeatCheck()),
  ]);
  const used = (100 * count) / Number(highest - lowest + 1n);
  return report(
    `Three servers racing, with ${RACING_CALLERS} callers on plain stubs`,
    ["IDs a second", "its spread", "values used, %", "failed calls"],
    [[median(perSecond), spread(perSecond), used, failed, failed === 0]],
  );
}

async function faults({ fleet, next, etcd, rounds }) {
  const nodesUp = async () => {
    const counts = await Promise.all(
      fleet.servers.map((server) => server.metric("ticketd_node_up")),
    );
    return counts.every((count) => count === fleet.nodes.length);
  };
  const onNode = (fault, mend) => (round) => {
    const node = fleet.nodes[round % fleet.nodes.length];
    return [next, () => fault(node), () => Promise.resolve(mend(node)).then(() => until(nodesUp))];
  };
  const onLeader = async () => {
    const leader = await etcd.leader();
    const follower = etcd.members.find((member) => member !== leader);
    const call = inOrder(() => follower.nextWithRetries());
    return [call, () => leader.kill(), () => leader.start(etcd.members)];
  };
  // Each is [name, what gives a round its call, its fault and its end].
  const cases = [
    ["none", () => [next, () => {}, () => {}]],
    [
      "a node is killed",
      onNode(
        (node) => node.stop("immediate"),
        (node) => node.start(),
      ),
    ],
    [
      "a node is frozen",
      onNode(
        (node) => node.freeze(),
        (node) => node.thaw(),
      ),
    ],
    ["etcd's leader is killed", etcd && onLeader, ETCD_CALLS_A_SECOND],
  ];
  const rows = [];
  for (const [name, roundOf, perSecond = FAULT_CALLS_A_SECOND] of cases) {
    if (!roundOf) {
      rows.push([name, "", "", "", "", NO_ETCD]);
      continue;
    }
    const [waitsMs, check] = [[], repeatCheck()];
    let failed = 0;
    for (let round = 0; round < rounds; round++) {
      const [call, fault, mend] = await roundOf(round);
      const during = (work) => waitsDuring(perSecond, () => call().then(check), work);
      const faulty = await during(() =>
        sleep(200)
          .then(fault)
          .then(() => sleep(FAULT_MS)),
      );
      // Its waits are left out: a restart takes the cores that the callers share with it.
      const mending = await during(mend);
      waitsMs.push(faulty.waitMs);
      failed += faulty.failed + mending.failed;
    }
    check.finish();
    const waitMs = Math.max(...waitsMs);
    rows.push([
      name,
      perSecond,
      waitMs,
      spread(waitsMs),
      failed,
      // Only ticketd's calls are judged.
      roundOf === onLeader ? "" : failed === 0,
    ]);
  }
  return report(
    `Faults of ${FAULT_MS / 1000} s: the worst of ${rounds} rounds`,
    ["fault", "calls a second", "longest wait, ms", "its spread", "failed calls"],
    rows,
  );
}

export async function ordered({ rounds }) {
  const fleet = await Fleet.start({ nodes: 3 });
  const client = clientOf(...fleet.servers);
  await client.admin.createSequence({ name: SEQUENCE, ordered: {} });
  const bench = {
    fleet,
    rounds,
    next: inOrder(() => client.next(SEQUENCE)),
    nextval: await startNextval(fleet.nodes[0]),
    etcd: programs.etcd && (await startEtcd()),
  };
  return [await rates(bench), await racing(bench), await faults(bench)].every(Boolean);
}
