import type { Command } from "commander";
import { messageOf } from "../../client/common/errors.js";
import type { GetStatusResponse, SequenceStatus } from "../../client/index.js";
import { type ConnectFlags, serversOf, withClient, withConnectFlags } from "./connect.js";
import { printJson, printLines, printTable } from "./output.js";
import { examples, isUsageError } from "./usage.js";
import { formatDuration } from "./values.js";

/** By the numbers of `NodeState`. */
const STATES = ["unknown", "up", "down", "fenced", "unusable"];
const MAX_ROWS = 20;

export function addStatus(program: Command): void {
  const command = program
    .command("status")
    .summary("show each server's nodes and reserves")
    .description("Shows each server's nodes and reserves. Exits 1 if a server is not ready.")
    .option("--json", "print JSON")
    .addHelpText("after", examples("status", "status --server ids-a:50051,ids-b:50051 --json"));
  withConnectFlags(command).action(async (flags: ConnectFlags & { json?: boolean }) => {
    const reports = await Promise.all(
      serversOf(flags).map(async (server) => {
        try {
          const alone = { ...flags, server: [server] };
          return { server, status: await withClient(alone, ({ admin }) => admin.getStatus()) };
        } catch (error) {
          if (isUsageError(error)) throw error;
          return { server, error: messageOf(error) };
        }
      }),
    );
    if (!reports.every(({ status }) => status?.ready)) process.exitCode = 1;
    if (!reports.some(({ status }) => status)) {
      throw new Error(reports.map(({ error }) => error).join("\n"));
    }
    if (flags.json) {
      return printJson(
        reports.map(({ status, ...report }) => ({
          ...report,
          ...status,
          nodes: status?.nodes.map((node) => ({ ...node, state: STATES[node.state] })),
        })),
      );
    }
    for (const [index, { server, status, error }] of reports.entries()) {
      if (index > 0) await printLines([""]);
      await (status ? print(server, status) : printLines([`${server}: DOWN. ${error}`]));
    }
  });
}

async function print(server: string, status: GetStatusResponse): Promise<void> {
  const { ready, version, step, membershipVersion, nodes, sequences, warnings } = status;
  await printLines([
    `${server}: ${ready ? "ready" : "NOT READY"} (ticketd ${version}, step ${step}, membership ` +
      `version ${membershipVersion})`,
    "",
  ]);
  await printTable(
    ["NODE", "OFFSET", "STATE"],
    nodes.map(({ address, offset, state }) => [address || "-", offset || "-", STATES[state] ?? ""]),
  );
  if (sequences.length > 0) {
    await printLines([""]);
    const head = ["SEQUENCE", "ISSUED", "RESERVE", "RANGE LEFT", "DETAILS"];
    await printTable(head, sequences.slice(0, MAX_ROWS).map(rowOf));
  }
  const more = sequences.length - MAX_ROWS;
  await printLines([
    ...(more > 0 ? [`and ${more} more, which --json shows`] : []),
    ...warnings.map((warning, index) => `${index === 0 ? "\n" : ""}warning: ${warning}`),
  ]);
}

function rowOf(sequence: SequenceStatus): string[] {
  const { name, issued, reserveSeconds, rangeLeft, snowflake, autoIncrement } = sequence;
  const grouped = (value: bigint | number = 0) => value.toLocaleString("en-US");
  return [
    name,
    grouped(issued),
    formatDuration(reserveSeconds * 1000),
    `${(Math.floor(rangeLeft * 1000) / 10).toFixed(1)}%`,
    snowflake
      ? `worker number ${snowflake.workerNumber ?? "none"}, ${grouped(snowflake.freeWorkers)} free`
      : `${grouped(autoIncrement?.ceilingLeft)} left under the ceiling`,
  ];
}
