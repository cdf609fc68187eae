import type { Command } from "commander";
import { messageOf } from "../../../client/common/errors.js";
import type { GetStatusResponse, NodeStatus, SequenceStatus } from "../../../client/index.js";
import {
  clientOptionsOf,
  type ConnectFlags,
  withClientOf,
  withConnectFlags,
} from "../input/connect.js";
import { grouped, printable, printJson, printLines, printTable, say } from "../output/output.js";
import { examples, isUsageError } from "../input/usage.js";
import { formatDuration } from "../input/values.js";

/** By the numbers of `NodeState`. */
const STATES = ["unknown", "up", "down", "fenced", "unusable"];
const MAX_ROWS = 20;

interface Report {
  server: string;
  status?: GetStatusResponse;
  error?: string;
}

export function addStatus(program: Command): void {
  const command = program
    .command("status")
    .summary("show each server's nodes and reserves")
    .description(
      "Shows each server's nodes and reserves. Exits 1 if a server is not ready, if a sequence " +
        "cannot be served, or if the servers are not all of one cluster.",
    )
    .option("--json", "print JSON")
    .addHelpText("after", examples("status", "status --server ids-a:50051,ids-b:50051 --json"));
  withConnectFlags(command).action(async (flags: ConnectFlags & { json?: boolean }) => {
    const reports = await askEach(flags);
    if (!reports.some(({ status }) => status)) {
      throw new Error(reports.map(({ error }) => error).join("\n"));
    }
    await (flags.json ? printJson(reports.map(jsonOf)) : printAll(reports));
    const mix = mixOf(reports);
    if (mix) say(`error: ${mix}`);
    if (mix || !reports.every(isWell)) process.exitCode = 1;
  });
}

function askEach(flags: ConnectFlags): Promise<Report[]> {
  const options = clientOptionsOf(flags);
  return Promise.all(
    options.servers.map(async (server) => {
      try {
        const alone = { ...options, servers: [server] };
        return { server, status: await withClientOf(alone, ({ admin }) => admin.getStatus()) };
      } catch (error) {
        if (isUsageError(error)) throw error;
        return { server, error: messageOf(error) };
      }
    }),
  );
}

function isWell({ status }: Report): boolean {
  return status !== undefined && status.ready && problemsOf(status).length === 0;
}

function problemsOf({ sequences }: GetStatusResponse): string[] {
  return sequences.flatMap(({ name, problem, snowflake }) => {
    const opens = snowflake?.closedUntil?.toISOString();
    const closed =
      opens && !problem?.includes(opens) && `its worker numbers are closed until ${opens}`;
    return [problem, closed].flatMap((text) => (text ? [`${name}: ${text}`] : []));
  });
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

async function printAll(reports: Report[]): Promise<void> {
  for (const [index, { server, status, error }] of reports.entries()) {
    if (index > 0) await printLines([""]);
    await (status ? print(server, status) : printLines([printable(`${server}: DOWN. ${error}`)]));
  }
}

async function print(server: string, status: GetStatusResponse): Promise<void> {
  const { ready, version, clusterId, step, membershipVersion, nodes, sequences } = status;
  const headline =
    `${server}: ${ready ? "ready" : "NOT READY"} (ticketd ${version}, step ${step}, membership ` +
    `version ${membershipVersion}, cluster ${clusterId || "not known yet"})`;
  await printLines([printable(headline), ""]);
  await printTable(["NODE", "OFFSET", "STATE"], nodes.map(nodeRow));
  if (sequences.length > 0) {
    await printLines([""]);
    const head = ["SEQUENCE", "ISSUED", "RESERVE", "RANGE LEFT", "DETAILS"];
    await printTable(head, sequences.slice(0, MAX_ROWS).map(sequenceRow));
    await printLines(theRest(sequences));
  }
  const problems = problemsOf(status);
  const remarks = [
    ...problems.slice(0, MAX_ROWS).map((problem) => `problem: ${problem}`),
    ...theRest(problems),
    ...status.warnings.map((warning) => `warning: ${warning}`),
  ];
  if (remarks.length > 0) await printLines(["", ...remarks.map(printable)]);
}

function theRest({ length }: unknown[]): string[] {
  return length > MAX_ROWS ? [`and ${length - MAX_ROWS} more, which --json shows`] : [];
}

function nodeRow({ address, offset, state, slow, trusted }: NodeStatus): (string | number)[] {
  const words = [STATES[state] ?? "unknown", slow && "slow", trusted && "trusted"];
  return [address || "-", offset || "-", words.filter(Boolean).join(", ")];
}

function sequenceRow(sequence: SequenceStatus): string[] {
  const { name, issued, reserveSeconds, rangeLeft, ordered } = sequence;
  return [
    name,
    grouped(issued),
    ordered ? "-" : formatDuration(reserveSeconds * 1000),
    `${(Math.floor(rangeLeft * 1000) / 10).toFixed(1)}%`,
    detailsOf(sequence),
  ];
}

function detailsOf({ snowflake, autoIncrement, ordered }: SequenceStatus): string {
  if (ordered) return `ordered, at ${ordered.highest}`;
  if (autoIncrement) return `${grouped(autoIncrement.ceilingLeft)} left under the ceiling`;
  if (!snowflake) return "";
  return `worker number ${snowflake.workerNumber ?? "none"}, ${grouped(snowflake.freeWorkers)} free`;
}
