// The calls of `IdService` that write and read texts, on a server.
import { createTemplate, type Template } from "../../client/codec/template/template.js";
import { idsOf } from "../../client/common/blocks/block.js";
import type { ParseResult } from "../../proto/index.js";
import type { IssuerRegistry } from "../core/issuer-registry.js";
import type { SequenceIssuer } from "../core/serving/sequence-issuer.js";
import type { Asker } from "./asker.js";
import { type IdSource, parseFailure, parseSuccess } from "./id-calls.js";
import type { Slices } from "./slices.js";
import { templateOf } from "./templates.js";

/** How a sequence with no template is written. */
const DECIMAL = createTemplate({ strategy: "gapless", template: "{n}" });

export function issuerTexts(
  registry: IssuerRegistry,
  draw: IdSource["draw"],
  slices: Slices,
): Pick<IdSource, "nextText" | "toText" | "parseText"> {
  const load = async (name: string): Promise<() => Template> => {
    const wasLoaded = registry.sequences.has(name);
    await registry.definitionOf(name);
    const issuer = registry.sequences.get(name) as SequenceIssuer;
    // It may have been given one through another server a moment ago, and texts are stored.
    if (wasLoaded && !issuer.sequence.text)
      await registry.catalog.get(name).then((record) => issuer.follow(record), ignore);
    return () => templateOf(issuer.sequence) ?? DECIMAL;
  };
  // `nextText` takes no place: it would lose IDs that it has drawn. The response budget bounds it.
  const inTurn = <Item, Result>(
    sequence: string,
    items: Item[],
    asker: Asker,
    work: (item: Item) => Result,
  ) =>
    registry.waitLimit.admit(() => slices.map(items, asker, work), {
      sequence,
      caller: asker.caller,
    });
  return {
    async nextText(sequence, count, asker) {
      const current = await load(sequence);
      const { blocks, ordered } = await draw(sequence, count, asker);
      // Only now, since the draw may have learnt of a higher maximum.
      const template = current();
      const withText = (id: bigint) => ({ id, text: template.format(id) });
      return { ids: await slices.map(idsOf(blocks), asker, withText), ordered };
    },
    async toText({ sequence, ids }, asker) {
      const template = (await load(sequence))();
      return inTurn(sequence, ids, asker, (one) =>
        template.format(one.id, template === DECIMAL ? undefined : one),
      );
    },
    async parseText({ sequence, texts, scope }, asker) {
      const template = (await load(sequence))();
      return inTurn(sequence, texts, asker, (text) => parse(template, text, scope));
    },
  };
}

const ignore = () => undefined;

function parse(template: Template, text: string, scope: string | undefined): ParseResult {
  try {
    return parseSuccess(template.parse(text, { scope }));
  } catch (error) {
    return parseFailure(error);
  }
}
