import type { Command } from "commander";
import { messageOf } from "../../../client/common/errors.js";
import type { GetStatusResponse, NodeStatus, SequenceStatus } from "../../../client/index.js";
import { describeFullest } from "../../api/sequence-views.js";
import { withFlags } from "../../api/cures.js";
import {
  clientOptionsOf,
  type ConnectFlags,
  serverFlagsOf,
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

interface Findings {
  blocking: string[];
  warnings: string[];
}

export function addStatus(program: Command): void {
  const command = program
    .command("status")
    .summary("show each server's nodes and reserves")
    .description(
      "Shows each server's nodes and reserves. Exits 1 if a server is not ready, " +
        "if a sequence is blocked, if nodes are in conflict, or if the servers are not all " +
        "of one cluster.",
    )
    .option("--json", "print JSON")
    .addHelpText("after", examples("status", "status --server ids-a:50051,ids-b:50051 --json"));
  withConnectFlags(command).action(async (flags: ConnectFlags & { json?: boolean }) => {
    const reports = await askEach(flags);
    if (!reports.some(({ status }) => status)) {
      throw new Error(reports.map(({ error }) => error).join("\n"));
    }
    await (flags.json ? printJson(reports.map(jsonOf)) : printAll(reports, flags));
    const mix = mixOf(reports);
    if (mix) say(`error: ${mix}`);
    if (mix || !reports.every(isWell)) process.exitCode = 1;
  });
}

function askEach(flags: ConnectFlags): Promise<Report[]> {
  const options = clientOptionsOf(flags);
  return Promise.all(
    [...options.servers, ...(options.fallbackServers ?? [])].map(async (server) => {
      try {
        const alone = { ...options, servers: [server], fallbackServers: undefined };
        return { server, status: await withClientOf(alone, ({ admin }) => admin.getStatus()) };
      } catch (error) {
        if (isUsageError(error)) throw error;
        return { server, error: messageOf(error) };
      }
    }),
  );
}

function isWell({ status }: Report): boolean {
  return status !== undefined && status.ready && findingsOf(status).blocking.length === 0;
}

function findingsOf({ problems }: GetStatusResponse): Findings {
  const textsOf = (blocking: boolean) =>
    (problems?.items ?? [])
      .filter((item) => Boolean(item.blocking) === blocking)
      .map(({ text }) => text);
  return { blocking: textsOf(true), warnings: textsOf(false) };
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
  await printTable(["NODE", "OFFSET", "STATE"], nodes.map(nodeRow));
  if (sequences.length > 0) {
    await printLines([""]);
    const head = ["SEQUENCE", "ISSUED", "RESERVE", "RANGE LEFT", "DETAILS"];
    await printTable(head, sequences.slice(0, MAX_ROWS).map(sequenceRow));
    await printLines(theRest(sequences));
  }
  const { blocking, warnings } = findingsOf(status);
  const servers = serverFlagsOf(flags, server);
  const listed = (kind: string, texts: string[]) => [
    ...texts.slice(0, MAX_ROWS).map((text) => `${kind}: ${withFlags(text, { servers })}`),
    ...theRest(texts),
  ];
  const remarks = [...listed("problem", blocking), ...listed("warning", warnings)];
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
  return [address || "-", offset || "-", words.filter(Boolean).join(", ")];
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
