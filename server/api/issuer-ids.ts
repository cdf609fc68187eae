// A server's source of IDs: its own issuers.
import { decodeSnowflake } from "../../client/codec/index.js";
import { totalBits } from "../../client/codec/layout.js";
import { TicketdError } from "../../client/common/errors.js";
import type { DecodeResponse } from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { isSnowflake } from "../core/strategies/snowflake/definition.js";
import { strategyOf } from "../core/strategies/table.js";
import type { Asker } from "./asker.js";
import type { Drawn } from "./encode.js";
import type { IdSource } from "./id-calls.js";
import { issuerTexts } from "./issuer-texts.js";
import type { Meter } from "./meter.js";
import type { Slices } from "./slices.js";

export function issuerIds(registry: IssuerRegistry, meter: Meter, slices: Slices): IdSource {
  const draw = (sequence: string, count: number, asker: Asker): Drawn | Promise<Drawn> => {
    const given = (drawn: Drawn): Drawn => {
      meter.settle(asker, sequence, count, count);
      const quota = asker.from.quota?.idsPerSecond;
      // A cache that filled far ahead would use up the quota of the caller's other calls.
      return quota ? { ...drawn, maxCached: Math.min(quota, drawn.maxCached ?? quota) } : drawn;
    };
    const failed = (error: unknown): never => {
      meter.settle(asker, sequence, count, 0);
      throw error;
    };
    meter.take(asker, count);
    try {
      const drawn = registry.draw(sequence, count, asker);
      return drawn instanceof Promise ? drawn.then(given, failed) : given(drawn);
    } catch (error) {
      return failed(error);
    }
  };
  return {
    draw,
    drawOne: (sequence, asker) => draw(sequence, 1, asker),
    ...issuerTexts(registry, draw, slices),
    decode: (sequence, id) => decode(registry, sequence, id),
    isOrdered: async (sequence) => (await registry.definitionOf(sequence)).strategy === "ordered",
    isWorking: (sequence) => isWorking(registry, sequence),
  };
}

/** A sequence that is still being read may need rounds too. With no node, another server may do better. */
export function isWorking(registry: IssuerRegistry, name: string): boolean {
  const definition = registry.sequences.get(name)?.sequence.created;
  if (definition && !strategyOf(definition).needsMajority) return false;
  return registry.cluster.activeNodes().length > 0;
}

async function decode(
  registry: IssuerRegistry,
  sequence: string,
  id: bigint,
): Promise<DecodeResponse> {
  const definition = await registry.definitionOf(sequence);
  if (!isSnowflake(definition)) {
    throw new TicketdError(
      "WRONG_STRATEGY",
      `sequence "${sequence}" is ${definition.strategy}, so its IDs have no fields to decode`,
    );
  }
  const max = 2n ** BigInt(totalBits(definition.bits)) - 1n;
  if (id < 1n || id > max) {
    throw new TicketdError("INVALID_ID", `id must be from 1 to ${max} in this layout; got ${id}`);
  }
  // A Snowflake definition is a layout, with a few fields more.
  return decodeSnowflake(id, definition);
}
