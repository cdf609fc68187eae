// The figures of docs/other-languages.md: npm run bench:languages
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { runScript } from "../support/resources.js";
import { Callers } from "./callers.js";
import { directly, startServers, throughProxy } from "./ways.js";

const WAYS = { proxy: throughProxy, direct: directly };
const FAULTS = {
  killed: { ms: 5000, begin: (server) => server.kill(), end: (server) => server.start() },
  frozen: {
    // Longer than any of the three takes to notice.
    ms: 15_000,
    begin: (server) => server.signal("SIGSTOP"),
    end: (server) => server.signal("SIGCONT"),
  },
};

/** Strikes each server in turn, and gives what each language saw meanwhile. */
async function strike(servers, callers, { ms, begin, end }) {
  const rounds = [];
  for (const server of servers) {
    await callers.reach(servers);
    callers.takeTallies();
    await begin(server);
    await sleep(ms);
    await callers.succeed(1);
    rounds.push(callers.takeTallies());
    await end(server);
  }
  return rounds;
}

function rowOf(tallies) {
  const sum = (valueOf) => tallies.reduce((total, tally) => total + valueOf(tally), 0);
  return {
    calls: sum(({ calls }) => calls),
    failed: sum(({ failures }) => failures.length),
    example: tallies.flatMap(({ failures }) => failures)[0],
    longestWaitMs: Math.round(Math.max(...tallies.map(({ longestWaitMs }) => longestWaitMs))),
  };
}

await runScript(async () => {
  const servers = await startServers();
  const rows = [];
  let repeats = 0;
  for (const [way, routesTo] of Object.entries(WAYS)) {
    const callers = await Callers.start(await routesTo(servers));
    for (const [fault, plan] of Object.entries(FAULTS)) {
      const rounds = await strike(servers, callers, plan);
      for (const language of Object.keys(rounds[0])) {
        rows.push({ way, fault, language, ...rowOf(rounds.map((round) => round[language])) });
      }
    }
    await callers.stop();
    repeats += callers.repeats();
  }
  console.table(rows, ["way", "fault", "language", "calls", "failed", "longestWaitMs"]);
  for (const { way, fault, language, example } of rows.filter(({ failed }) => failed > 0)) {
    console.log(`${way}, ${fault}, ${language}: ${example}`);
  }
  const load = loadavg()[1].toFixed(1);
  console.log(`${repeats} repeats. ${cpus().length} cores of ${cpus()[0].model}, load ${load}.`);
  return repeats === 0;
});
