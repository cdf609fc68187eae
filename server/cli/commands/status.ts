import { messageOf } from "../../../client/common/errors.js";
import type { GetStatusResponse, NodeStatus, SequenceStatus } from "../../../client/index.js";
import { describeFullest } from "../../api/sequence-views.js";
import { withFlags } from "../../api/cures.js";
import {
  clientOptionsOf,
  CONNECT_FLAGS,
  type ConnectFlags,
  serverFlagsOf,
  withClient,
} from "../input/connect.js";
import { command, isUsageError, JSON_FLAG } from "../input/usage.js";
import { formatDuration } from "../input/values.js";
import { grouped, printable, printJson, printLines, printTable, say } from "../output/output.js";

/** By the numbers of `NodeState`. */
const STATES = ["unknown", "up", "down", "fenced", "unusable"];
const MAX_ROWS = 20;

interface Report {
  server: string;
  status?: GetStatusResponse;
  error?: string;
}

export const status = command("status", {
  summary: "show each server's nodes and reserves",
  description:
    "Shows each server's nodes and reserves. Exits 1 if a server is not ready, if a sequence is " +
    "blocked, if nodes are in conflict, or if the servers are not all of one cluster.",
  examples: ["status", "status --server ids-a:50051,ids-b:50051 --json"],
  flags: { ...JSON_FLAG, ...CONNECT_FLAGS },
  async run(flags) {
    const reports = await askEach(flags);
    if (!reports.some(({ status }) => status)) {
      throw new Error(reports.map(({ error }) => error).join("\n"));
    }
    await (flags.json ? printJson(reports.map(jsonOf)) : printAll(reports, flags));
    const mix = mixOf(reports);
    if (mix) say(`error: ${mix}`);
    if (mix || !reports.every(isWell)) process.exitCode = 1;
  },
});

function askEach(flags: ConnectFlags): Promise<Report[]> {
  const options = clientOptionsOf(flags);
  return Promise.all(
    [...options.servers, ...(options.fallbackServers ?? [])].map(async (server) => {
      try {
        const alone = { ...options, servers: [server], fallbackServers: undefined };
        return { server, status: await withClient(alone, ({ admin }) => admin.getStatus()) };
      } catch (error) {
        if (isUsageError(error)) throw error;
        return { server, error: messageOf(error) };
      }
    }),
  );
}

function isWell({ status }: Report): boolean {
  return status?.ready === true && !status.problems?.items.some(({ blocking }) => blocking);
}

/** A server that has not reached a node yet has no cluster id, and takes no side. */
function mixOf(reports: Report[]): string | undefined {
  const clusters = new Map<string, string[]>();
  for (const { server, status } of reports) {
    const id = status?.clusterId;
    if (id) clusters.set(id, [...(clusters.get(id) ?? []), server]);
  }
  if (clusters.size < 2) return undefined;
  const sides = [...clusters].map(([id, servers]) => `cluster ${id} has ${servers.join(", ")}`);
  return (
    `these servers are of different clusters, which give out the same IDs: ${sides.join("; ")}. ` +
    "List the servers of one cluster only"
  );
}

function jsonOf({ status, ...report }: Report): object {
  const nodes = status?.nodes.map((node) => ({ ...node, state: STATES[node.state] }));
  return { ...report, ...status, nodes };
}

async function printAll(reports: Report[], flags: ConnectFlags): Promise<void> {
  for (const [index, { server, status, error }] of reports.entries()) {
    if (index > 0) await printLines([""]);
    await (status
      ? print(server, status, flags)
      : printLines([printable(`${server}: DOWN. ${error}`)]));
  }
}

async function print(
  server: string,
  status: GetStatusResponse,
  flags: ConnectFlags,
): Promise<void> {
  const { ready, version, clusterId, step, membershipVersion, nodes, sequences } = status;
  const headline =
    `${server}: ${ready ? "ready" : "NOT READY"} (ticketd ${version}, step ${step}, membership ` +
    `version ${membershipVersion}, cluster ${clusterId || "not known yet"})`;
  await printLines([printable(headline), ""]);
  await printTable(["NODE", "OFFSET", "STATE"], nodes, nodeRow);
  if (sequences.length > 0) {
    await printLines([""]);
    const head = ["SEQUENCE", "ISSUED", "RESERVE", "RANGE LEFT", "DETAILS"];
    await printTable(head, sequences.slice(0, MAX_ROWS), sequenceRow);
    await printLines(theRest(sequences));
  }
  const servers = serverFlagsOf(flags, server);
  const remarks = ["problem", "warning"].flatMap((kind) => {
    const lines = (status.problems?.items ?? [])
      .filter(({ blocking }) => kind === (blocking ? "problem" : "warning"))
      .map(({ text }) => `${kind}: ${withFlags(text, { servers })}`);
    return [...lines.slice(0, MAX_ROWS), ...theRest(lines)];
  });
  if (remarks.length > 0) await printLines(["", ...remarks.map(printable)]);
}

function theRest({ length }: unknown[]): string[] {
  return length > MAX_ROWS ? [`and ${length - MAX_ROWS} more, which --json shows`] : [];
}

function nodeRow(node: NodeStatus): (string | number)[] {
  const { address, offset, state, unconfirmed, slow, trusted } = node;
  const words = [
    STATES[state] ?? "unknown",
    unconfirmed && "unconfirmed",
    slow && "slow",
    trusted && "trusted",
  ];
  return [address, offset || "-", words.filter(Boolean).join(", ")];
}

function sequenceRow(sequence: SequenceStatus): string[] {
  const { name, issued, reserveSeconds, rangeLeft, problem, ordered, gapless } = sequence;
  return [
    name,
    grouped(issued),
    (ordered ?? gapless) ? "-" : formatDuration(reserveSeconds * 1000),
    `${(Math.floor(rangeLeft * 1000 + 0.01) / 10).toFixed(1)}%`,
    `${problem ? "BLOCKED; " : ""}${detailsOf(sequence)}`,
  ];
}

function detailsOf({ snowflake, autoIncrement, ordered, gapless }: SequenceStatus): string {
  if (gapless) return describeFullest(gapless);
  if (ordered) return `ordered, at ${ordered.highest}`;
  if (autoIncrement) return `${grouped(autoIncrement.ceilingLeft)} left under the ceiling`;
  if (!snowflake) return "";
  return `worker number ${snowflake.workerNumber ?? "none"}, ${grouped(snowflake.freeWorkers)} free`;
}
