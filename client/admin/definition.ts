// Refuses what would not reach the server as it was meant. The server judges the rest.
import { isUint8Array } from "node:util/types";
import {
  type AutoIncrementOptions,
  DatingPeriod,
  type GaplessOptions,
  type OrderedOptions,
  Sequence,
  type SnowflakeOptions,
  UpdateSequenceRequest,
} from "../../proto/index.js";
import { TicketdError } from "../common/errors.js";
import { checkId, checkName, MAX_ID } from "../common/limits.js";
import { checkKeys } from "../common/option-checks.js";

interface Strategies {
  snowflake: Partial<SnowflakeOptions>;
  autoIncrement: AutoIncrementOptions;
  ordered: OrderedOptions;
  gapless: GaplessOptions;
}

type OneOf<All> = {
  [Key in keyof All]: Pick<All, Key> & { [Other in Exclude<keyof All, Key>]?: undefined };
}[keyof All];

/** A name and one strategy. `{}` takes that strategy's defaults. */
export type SequenceOptions = { name: string; template?: string } & OneOf<Strategies>;

/** `max`, `workers`, `headroom`, `retired` or a `template`. What is left out stays as it is. */
export type SequenceChanges = Omit<UpdateSequenceRequest, "name" | "secret"> & {
  secret?: Uint8Array;
};

/** The encoder would take a number that has lost digits, and throws its own error out of range. */
function checkIds(fields: { start?: bigint; max?: bigint; headroom?: bigint } = {}): void {
  for (const field of ["start", "max", "headroom"] as const) {
    checkId(fields[field] ?? 0n, MAX_ID, field);
  }
}

const isMessage = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]";

/** A generated message has a key for each of its fields, and has dropped any other. */
function checkFields(given: unknown, message: unknown, path = ""): void {
  if (!isMessage(given) || !isMessage(message)) return;
  checkKeys(given, Object.keys(message), path);
  for (const [key, value] of Object.entries(given)) {
    checkFields(value, message[key], `${path}${key}.`);
  }
}

export function secretOf(secret: unknown): Buffer | undefined {
  if (secret === undefined) return undefined;
  if (isUint8Array(secret)) return Buffer.from(secret);
  throw new TicketdError(
    "INVALID_ARGUMENT",
    'secret must be bytes, as from Buffer.from(hex, "hex")',
  );
}

export function sequenceOf(definition: SequenceOptions): Sequence {
  checkName(definition.name, "name");
  checkIds(definition.autoIncrement ?? definition.ordered ?? definition.gapless);
  // A layout of the codec compiles here, and would lose its tick and its epoch for good.
  if (definition.snowflake && "tickMs" in definition.snowflake) {
    throw new TicketdError(
      "INVALID_DEFINITION",
      "a sequence takes `tick: { seconds: 0n, nanos: 10_000_000 }` and `epoch`, a Date, in place " +
        "of a layout's tickMs and epochMs",
    );
  }
  const dated = (definition.ordered ?? definition.gapless)?.dated;
  if (dated && !(typeof dated.period === "number" && dated.period in DatingPeriod)) {
    throw new TicketdError(
      "INVALID_DEFINITION",
      "dated.period must be DatingPeriod.DATING_PERIOD_DAY, DATING_PERIOD_MONTH or DATING_PERIOD_YEAR",
    );
  }
  const sequence = Sequence.fromPartial(definition);
  checkFields(definition, sequence);
  return sequence;
}

export function updateOf(name: string, changes: SequenceChanges): UpdateSequenceRequest {
  checkName(name, "name");
  checkIds(changes);
  checkFields(changes, UpdateSequenceRequest.create());
  return { ...changes, name, secret: secretOf(changes.secret) };
}
