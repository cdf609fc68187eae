// What follows the faults: an operator mends what is broken, and the cluster must then be whole.
import { checkCluster } from "../../server/core/commands/check.js";
import { marksLacked } from "../../server/core/standing/rewinds.js";
import { combineAll } from "../../server/core/protocol/records.js";
import { Fault } from "./judge.js";
import { hasOneLedger } from "./number-callers.js";
import { Process } from "./scheduler.js";
import { SimServer } from "./sim-server.js";

/** For a restarted node to be confirmed, and for a worker number's window to end. */
const SERVES_WITHIN_MS = 30_000;

/** Mends the network and the clocks, and cures what `check` and the servers name. */
export async function heal(world) {
  const { operator, scheduler, servers } = world;
  world.trace("HEAL");
  world.network.heal();
  world.network.passDelay = 0;
  operator.mishapRate = 0;
  for (const host of world.hosts) host.cure();
  for (const { process } of [...world.hosts, ...servers]) process.skewMs = 0;
  for (const server of servers) server.setHosts(operator.memberHosts());
  // A server that wakes may yet fence a node with its receipt.
  do await scheduler.sleep(8000);
  while (servers.some(({ process }) => process.paused));
  await scheduler.sleep(3000);
  await operator.idle();
  const { problems } = await check(world);
  await expectWhatCheckAllows(world, problems);
  await cureInstances(world, problems);
  for (let round = 0; operator.broken().length > 0; round++) {
    if (round === 3) throw new Error(`offsets ${operator.broken()} could not be recovered`);
    if (!(await operator.recover(operator.broken()))) operator.forgetLostOffsets();
  }
  // A forced change that was cut short may have left empty seats, and so no majority.
  const { seats, members } = operator.membership;
  if (seats > members.length) await operator.finishRemoval();
  for (const [index, server] of servers.entries()) {
    // A time that followed two clocks into the future stays there until a restart.
    if (world.weather.wildClocks || server.hasMetCopy)
      world.restartServer(index, 0, operator.memberHosts());
    else server.setHosts(operator.memberHosts());
  }
}

function check({ scheduler, random, network, operator }) {
  const process = new Process(scheduler, random);
  const reach = (host) => network.database(process, host, { sessions: [], beforeStatement() {} });
  return checkCluster(operator.memberHosts().map(reach), process);
}

/** Where `check` finds a node in service and says nothing against a sequence, a new server serves it. */
async function expectWhatCheckAllows(world, problems) {
  const { scheduler, operator, callers } = world;
  const hosts = operator.memberHosts();
  const isNamed = ({ address }) =>
    problems.some((problem) =>
      (problem.nodes ?? [problem]).some((node) => node.address === address),
    );
  if (hosts.every(isNamed)) return;
  const server = new SimServer(world, "new server", hosts, { reserveAheadMs: 2000 });
  const deadlineMs = scheduler.nowMs + SERVES_WITHIN_MS;
  const allowed = callers.drawable.filter(
    (name) => !problems.some(({ sequence }) => sequence === name),
  );
  for (const name of allowed) {
    for (let error; (error = await server.draw(name, 1)); await scheduler.sleep(2000)) {
      if (error.reason === "SEQUENCE_RETIRED") break;
      const hasChanged = problems.length !== (await check(world)).problems.length;
      if (hasChanged || world.excuses.isExcused(name)) break;
      if (scheduler.nowMs > deadlineMs)
        throw new Fault(`check had nothing against "${name}": ${error.message}`);
    }
  }
  server.process.alive = false;
}

/** Follows the cures for a node that is known to have forgotten, or is taken for a twin. */
async function cureInstances(world, found) {
  const { operator, servers, judge, weather } = world;
  const problems = [...found, ...servers.flatMap(({ issuer }) => issuer.cluster.problems.list())];
  for (const host of operator.memberHosts()) {
    const codes = problems
      .filter(({ address }) => address === host.address)
      .map(({ code }) => code);
    const hasLost = codes.includes("forgetful") || codes.includes("disputed");
    if (hasLost && !judge.wasRewound(host.node.row))
      throw new Fault(`${host.address} lost nothing, and was said to have`);
    if (hasLost) host.node.identity += "'";
    if (!codes.includes("copied")) continue;
    if (!weather.wildClocks && !weather.copies)
      throw new Fault(`${host.address} has no twin, and was said to have one`);
    world.restartHost(host, 0);
    for (const server of servers) server.hasMetCopy = true;
  }
}

/** Once all is quiet, every member knows of all that was given out. */
export async function expectLevel({ scheduler, operator, judge, network }) {
  const nodes = operator.memberHosts().map(({ node }) => node);
  const known = combineAll(nodes.flatMap(({ sequences }) => [...sequences.values()]));
  const isLevel = ([name, record]) => {
    // A round that was lost leaves marks that nobody needs.
    const marks =
      record.definition.strategy === "ordered"
        ? [{ slot: 0, mark: judge.highest(name) }]
        : record.marks.filter((mark) => !network.isUnheard(name, mark));
    const lacks = ({ sequences }) => marksLacked({ marks }, sequences.get(name)).length > 0;
    if (!record.serving) return true;
    if (record.definition.strategy === "gapless")
      return hasOneLedger(nodes, name, (scope) => judge.isExcused(name, scope));
    return judge.isExcused(name) || !nodes.some(lacks);
  };
  for (let seconds = 0; ![...known].every(isLevel); seconds++, await scheduler.sleep(1000)) {
    const [name] = [...known].find((sequence) => !isLevel(sequence));
    if (seconds === 15) throw new Fault(`the members are not level in "${name}"`);
  }
}
