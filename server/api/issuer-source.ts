// A server's source of IDs, texts and numbers: its own issuers.
import { decodeSnowflake } from "../../client/codec/index.js";
import { totalBits } from "../../client/codec/layout.js";
import { createTemplate, type Template } from "../../client/codec/template/template.js";
import { idsOf } from "../../client/common/blocks/block.js";
import { TicketdError } from "../../client/common/errors.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { SequenceIssuer } from "../core/serving/sequence-issuer.js";
import { isSnowflake } from "../core/strategies/snowflake/definition.js";
import { strategyOf } from "../core/strategies/table.js";
import type { Calls } from "./calls.js";
import type { Drawn } from "./encode.js";
import { issuerNumbers } from "./issuer-numbers.js";
import type { Asker } from "./method.js";
import { mapInSlices } from "./slices.js";
import { parseFailure, parseSuccess, type Source } from "./source-calls.js";
import { templateOf } from "./templates.js";

/** How a sequence with no template is written. */
const DECIMAL = createTemplate({ strategy: "gapless", template: "{n}" });

export function issuerSource(registry: IssuerRegistry, calls: Calls): Source {
  function draw(sequence: string, count: number, asker: Asker): Drawn | Promise<Drawn> {
    const { quota } = asker.from;
    const given = (drawn: Drawn): Drawn => {
      calls.settle(asker, sequence, count, count);
      const most = quota?.idsPerSecond;
      // A cache that filled far ahead would use up the quota of the caller's other calls.
      return most ? { ...drawn, maxCached: Math.min(most, drawn.maxCached ?? most) } : drawn;
    };
    const failed = (error: unknown): never => {
      calls.settle(asker, sequence, count, 0);
      throw error;
    };
    quota?.take(count);
    try {
      const drawn = registry.draw(sequence, count, asker);
      return drawn instanceof Promise ? drawn.then(given, failed) : given(drawn);
    } catch (error) {
      return failed(error);
    }
  }

  async function loadTemplate(name: string): Promise<() => Template> {
    const wasLoaded = registry.sequences.has(name);
    await registry.definitionOf(name);
    const issuer = registry.sequences.get(name) as SequenceIssuer;
    // It may have been given one through another server a moment ago, and texts are stored.
    if (wasLoaded && !issuer.sequence.text)
      await registry.catalog.get(name).then((record) => issuer.follow(record), ignore);
    return () => templateOf(issuer.sequence) ?? DECIMAL;
  }

  /** Holds a place among the requests that wait. */
  async function withTemplate<Item, Result>(
    sequence: string,
    items: Item[],
    asker: Asker,
    work: (item: Item, template: Template) => Result,
  ): Promise<Result[]> {
    const template = (await loadTemplate(sequence))();
    const map = () => mapInSlices(items, asker, (item) => work(item, template));
    return registry.waitLimit.admit(map, { sequence, caller: asker.caller });
  }

  return {
    ...issuerNumbers(registry, calls),
    drawOne: ({ sequence }, asker) => draw(sequence, 1, asker),
    draw: ({ sequence, count }, asker) => draw(sequence, count, asker),
    // It takes no place to wait: it would lose IDs that it has drawn. The response budget bounds it.
    async nextText({ sequence, count }, asker) {
      const current = await loadTemplate(sequence);
      const { blocks, ordered } = await draw(sequence, count, asker);
      // Only now, since the draw may have learnt of a higher maximum.
      const template = current();
      const withText = (id: bigint) => ({ id, text: template.format(id) });
      return { ids: await mapInSlices(idsOf(blocks), asker, withText), ordered };
    },
    toText: ({ sequence, ids }, asker) =>
      withTemplate(sequence, ids, asker, (one, template) =>
        template.format(one.id, template === DECIMAL ? undefined : one),
      ),
    parseText: ({ sequence, texts, scope }, asker) =>
      withTemplate(sequence, texts, asker, (text, template) => {
        try {
          return parseSuccess(template.parse(text, { scope }));
        } catch (error) {
          return parseFailure(error);
        }
      }),
    async decode({ sequence, id }) {
      const definition = await registry.definitionOf(sequence);
      if (!isSnowflake(definition)) {
        throw new TicketdError(
          "WRONG_STRATEGY",
          `sequence "${sequence}" is ${definition.strategy}, so its IDs have no fields to decode`,
        );
      }
      const max = 2n ** BigInt(totalBits(definition.bits)) - 1n;
      // A Snowflake definition is a layout, with a few fields more.
      if (id >= 1n && id <= max) return decodeSnowflake(id, definition);
      throw new TicketdError("INVALID_ID", `id must be from 1 to ${max} in this layout; got ${id}`);
    },
    isOrdered: async ({ sequence }) =>
      (await registry.definitionOf(sequence)).strategy === "ordered",
    // A sequence that is still being read may need rounds too. With no node, another server may do better.
    isWorking({ sequence }) {
      const definition = registry.sequences.get(sequence)?.sequence.created;
      if (definition && !strategyOf(definition).needsMajority) return false;
      return registry.cluster.activeNodes().length > 0;
    },
  };
}

const ignore = () => undefined;
