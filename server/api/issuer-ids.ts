// A server's source of IDs: its own issuer.
import { decodeSnowflake } from "../../client/codec/index.js";
import { totalBits } from "../../client/codec/layout.js";
import { TicketdError } from "../../client/common/errors.js";
import type { DecodeResponse } from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import { isSnowflake } from "../core/strategies/snowflake/definition.js";
import type { IdSource } from "./id-calls.js";

export function issuerIds(issuer: IssuerRegistry): IdSource {
  return {
    waitLimit: issuer.waitLimit,
    drawOne: (sequence, call) => issuer.draw(sequence, 1, call),
    draw: (sequence, count, call) => issuer.draw(sequence, count, call),
    decode: (sequence, id) => decode(issuer, sequence, id),
  };
}

async function decode(
  issuer: IssuerRegistry,
  sequence: string,
  id: bigint,
): Promise<DecodeResponse> {
  const definition = await issuer.definitionOf(sequence);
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
