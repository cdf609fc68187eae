/** Clients and servers back off, so they may notice this late that a fault has been mended. */
const AFTERMATH_NS = 3e9;

const SERVERS_AWAY = ["NO_SERVER", "TIMEOUT"];
/**
 * A ceiling needs every node, and the nodes that are left may have only closed worker numbers. Rounds
 * that slow nodes could not finish in time are refused at once.
 */
const NODES_AWAY = [
  "NO_NODE",
  "NO_MAJORITY",
  "CEILING_REACHED",
  "NO_FREE_WORKER",
  "TOO_MANY_WAITING",
  "TIMEOUT",
];
/** The worker numbers that it held stay taken until their windows end. */
const SERVER_LOST = [...SERVERS_AWAY, "NO_FREE_WORKER"];

/**
 * The reasons that a fault can give a call. One that is not here must fail none: a node that is
 * restarted, put back or sick while all else is well, a stranger, and any node command.
 */
const CAUSES = {
  "kill server": SERVER_LOST,
  "kill every server": SERVER_LOST,
  "freeze server": SERVERS_AWAY,
  "freeze client": SERVERS_AWAY,
  // It takes itself for a restored image of its memory, and gives up its worker numbers.
  "step clock": ["CLOCK_OUT_OF_LINE", "NO_FREE_WORKER"],
  "restart with a wrong clock": [...SERVER_LOST, "CLOCK_OUT_OF_LINE"],
  "crash node": NODES_AWAY,
  "freeze node": NODES_AWAY,
  "read-only node": NODES_AWAY,
  "full node": NODES_AWAY,
  "locked node": NODES_AWAY,
  "slow node": NODES_AWAY,
  "cut link": [...SERVERS_AWAY, ...NODES_AWAY],
  "slow link": [...SERVERS_AWAY, ...NODES_AWAY],
};

/** When each fault of a run was in force: from its start until service was restored. */
export class FaultLog {
  #faults = [];

  get names() {
    return this.#faults.map(({ name }) => name);
  }

  began(name, atNs) {
    this.#faults.push({ name, fromNs: atNs, untilNs: Infinity });
  }

  allMended(atNs) {
    for (const fault of this.#faults) fault.untilNs = Math.min(fault.untilNs, atNs + AFTERMATH_NS);
  }

  explains({ reason, start, end }) {
    return this.#faults.some(
      ({ name, fromNs, untilNs }) =>
        fromNs <= end && start <= untilNs && CAUSES[name]?.includes(reason),
    );
  }
}
