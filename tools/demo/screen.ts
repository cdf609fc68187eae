// The live view. States are what the servers report, not what the scenario believes.
import { styleText } from "node:util";
import { NodeState } from "../../client/index.js";
import { connect } from "../../test/support/fleet.js";
import { defer } from "../../test/support/resources.js";
import { NODES, SERVERS } from "./compose-file.js";
import { SLICE_MS } from "./traffic.js";

const BARS = " ▁▂▃▄▅▆▇█";

export const grouped = (value) => Math.round(value).toLocaleString("en-US");

export const faultsOf = ({ failed, repeats, outOfOrder, gaps }) =>
  `${grouped(failed)} failed calls, ${grouped(repeats)} repeats, ${grouped(outOfOrder)} out of order, ${grouped(gaps)} gaps`;

function statesOf(reports) {
  const servers = reports.map((report, at) => {
    if (report instanceof Error)
      return [SERVERS[at], report.reason === "TIMEOUT" ? "silent" : "down"];
    const seconds = report.sequences
      .filter(({ name }) => name === "default" || name === "orders")
      .map((s) => s.reserveSeconds);
    const reserve = seconds.length > 0 ? `${grouped(Math.min(...seconds))} s in reserve` : "";
    return [SERVERS[at], report.ready ? "up" : "unready", reserve];
  });
  const views = reports.flatMap((report) => report.nodes ?? []);
  const nodes = NODES.map((name, at) => {
    const isUp = ({ offset, state }) => offset === at + 1 && state === NodeState.NODE_STATE_UP;
    return [name, views.some(isUp) ? "up" : "down"];
  });
  return [...servers, ...nodes];
}

/** Redraws in place on a terminal, and prints a line a second elsewhere. Returns a function to stop. */
export function showLive(driver, traffic, currentStep) {
  const { stdout } = process;
  const probes = SERVERS.map((name) => connect(driver.addressOf(name), { timeoutMs: 400 }));
  let [drawn, over] = [0, false];
  const draw = async () => {
    const states = statesOf(
      await Promise.all(probes.map(({ admin }) => admin.getStatus().catch((e) => e))),
    );
    if (over) return;
    const { history, elapsedMs } = traffic;
    const rate = history.slice(-1000 / SLICE_MS).reduce((sum, { ids }) => sum + ids, 0);
    const counts = `${grouped(rate)} IDs a second, ${faultsOf(traffic)}`;
    const time = `${grouped(elapsedMs / 1000).padStart(3)} s`;
    if (!stdout.isTTY) {
      return console.log(
        `${time}  ${states.map(([n, state]) => `${n} ${state}`).join(", ")}; ${counts}; ${currentStep()}`,
      );
    }
    const recent = history.slice(-60).map(({ ids }) => ids);
    const lines = [
      styleText("bold", `${time}  ${currentStep()}`),
      "",
      ...states.map(
        ([name, state, more = ""]) =>
          `  ${name.padEnd(7)}${styleText(state === "up" ? "green" : "red", state.padEnd(9))}${more}`,
      ),
      "",
      `  ${recent.map((ids) => BARS[Math.round((8 * ids) / Math.max(1, ...recent))]).join("")}`,
      `  ${counts}`,
    ];
    stdout.moveCursor(0, -drawn);
    stdout.clearScreenDown();
    console.log(lines.join("\n"));
    drawn = lines.length;
  };
  const timer = setInterval(draw, stdout.isTTY ? 250 : 1000);
  const stop = () => {
    over = true;
    clearInterval(timer);
  };
  defer(stop);
  return stop;
}
