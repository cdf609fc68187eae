import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, quote, TicketdError } from "../../../../client/common/errors.js";
import { checkName } from "../../../../client/common/limits.js";
import type { Client } from "../../../../client/index.js";
import { larger } from "../../../core/protocol/records.js";
import { redact } from "../../../system/redact.js";
import { UsageError } from "../../input/usage.js";
import { grouped } from "../../output/output.js";
import {
  type Attempt,
  type Database,
  highestId,
  readSource,
  tryFeed,
  tryLock,
  withDatabase,
} from "./column.js";
import { isLow, lastOf, type Range } from "./range.js";
import { judge, mustAdvance, supplyOf, type Verdict } from "./rules.js";

/** Each is a short wait for the lock, and a pause in which inserts go on: about 10 s in all. */
const LOCK_ATTEMPTS = 14;
const PAUSE_MS = 300;
/** A pass is lost only to another change of the sequence, which is most often a feed that did the work. */
const MAX_PASSES = 5;

type Order = { count: bigint; dryRun: boolean | undefined };

interface Outcome extends Verdict {
  /** "due": a dry run would feed it. */
  readonly action: "kept" | "fed" | "due";
}

export interface Row extends Partial<Outcome> {
  database: string;
  column: string;
  sequence: string;
  error?: string;
}

/** A column, and the sequence of ticketd that feeds it. */
interface Target {
  readonly sequence: string;
  /** `[SCHEMA.]TABLE.COLUMN`, as it was typed. Postgres reads the names. */
  readonly label: string;
  readonly table: string;
  readonly column: string;
}

const NAME = String.raw`(?:"(?:[^"]|"")+"|[a-zA-Z_\P{ASCII}][\w$\P{ASCII}]*)`;
const TARGET = new RegExp(String.raw`^([^="]*)=((?:${NAME}\.)?${NAME})\.(${NAME})$`, "u");

export function targetOf(word: string): Target {
  const [, sequence = "", table = "", column] = TARGET.exec(word.trim()) ?? [];
  if (column === undefined) {
    throw new UsageError(
      `${quote(redact(word))} is not SEQUENCE=[SCHEMA.]TABLE.COLUMN, such as orders=orders.id. ` +
        `Quote other names as SQL does: 'orders="Order lines".id'`,
    );
  }
  checkName(sequence);
  return { sequence, label: `${table}.${column}`, table, column };
}

/** It never rejects, so that no database or column stops another. */
export async function feedDatabase(
  { url, address }: { url: string; address: string },
  targets: readonly Target[],
  client: Client,
  order: Order,
): Promise<Row[]> {
  const rowOf = ({ label: column, sequence }: Target) => ({ database: address, column, sequence });
  const failed = (target: Target, why: string): Row => ({ ...rowOf(target), error: redact(why) });
  return withDatabase(url, async (database) => {
    const rows: Row[] = [];
    for (const target of targets) {
      try {
        const outcome = await feedColumn(database, target, client, order);
        rows.push({ ...rowOf(target), ...outcome, error: shortageOf(outcome) });
      } catch (error) {
        rows.push(failed(target, messageOf(error)));
      }
    }
    return rows;
  }).catch((error: unknown) => {
    const why = `the database does not answer (${messageOf(error)}). Start it, or correct its URL`;
    return targets.map((target) => failed(target, why));
  });
}

function shortageOf({ action, range, left = 0n }: Outcome): string | undefined {
  if (action !== "kept" || !range || !isLow(range, left)) return undefined;
  return (
    `only ${grouped(left)} IDs are left, and a new range would have no more. Raise --count, or see ` +
    "whether `ticketd status` names a node that is down or a sequence near its maximum"
  );
}

/** Renews the column's range if that is due. A refusal throws, and has changed nothing. */
async function feedColumn(
  db: Database,
  target: Target,
  client: Client,
  { count, dryRun }: Order,
): Promise<Outcome> {
  const readSupply = async () => {
    const name = target.sequence;
    // A server's own advice is another strategy, and a sequence is never redefined.
    const sequence = await client.admin.getSequence(name).catch((cause: unknown) => {
      if (!(cause instanceof TicketdError) || cause.reason !== "UNKNOWN_SEQUENCE") throw cause;
      const create = `ticketd sequence create ${name} --strategy auto-increment`;
      throw new Error(`there is no sequence "${name}". Correct the name, or run \`${create}\``, {
        cause,
      });
    });
    return supplyOf(sequence, client.clusterId ?? "");
  };
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const source = await readSource(db, target);
    const verdict = judge(source, await readSupply());
    const { range: old, left = 0n, why } = verdict;
    const kept = { ...verdict, action: "kept" } as const;
    if (!why || count <= left) return kept;

    // Before the mark is read, so that a row of ticketd's own making is never above it.
    const highest = await highestId(db, source);
    const supply = await readSupply();
    const aboveTicketd = (id: bigint) =>
      mustAdvance(`it has reached the ID ${id}, which ticketd has yet to give`, id, supply);
    if (highest > supply.highestMark) throw aboveTicketd(highest);
    if (dryRun) return { ...verdict, action: "due" };

    // A lease is never given back, so none is taken for a sequence that cannot be locked.
    await untilLocked(() => tryLock(db, source));
    const lease = await client.admin.leaseRange(target.sequence, count);
    if (lease.count <= left) return kept;
    if (lease.count < 2n) {
      throw new Error(
        "ticketd had only one ID for it, and Postgres needs two. `ticketd status` says why",
      );
    }
    const { cluster, name: sequence } = supply;
    const { instance } = source;
    const range: Range = { cluster, sequence, ...lease, step: BigInt(lease.step), instance };
    const reach = larger(highest, old ? lastOf(old) : 0n);
    if (reach >= range.first) throw aboveTicketd(reach);
    const usedUpTo = old ? range.first - 1n : supply.unusedUpTo;
    if ((await untilLocked(() => tryFeed(db, source, range, usedUpTo))) === "done") {
      return { action: "fed", range, left: range.count, why };
    }
  }
  throw new Error("its sequence keeps being changed by someone else. Feed again");
}

async function untilLocked(attempt: () => Promise<Attempt>): Promise<Attempt> {
  for (let attempts = 0; attempts < LOCK_ATTEMPTS; attempts++) {
    if (attempts > 0) await sleep(PAUSE_MS * (1 + Math.random()));
    const outcome = await attempt();
    if (outcome !== "busy") return outcome;
  }
  throw new Error(
    "an open transaction has drawn from its sequence, and holds it. Nothing was changed. Feed again " +
      "when that has ended; pg_stat_activity shows it",
  );
}
