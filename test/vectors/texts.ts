// The vectors of texts.json, in the forms that the codec and the client take.
import { readFileSync } from "node:fs";
import { DatingPeriod } from "../../proto/index.js";

export const VECTORS = JSON.parse(readFileSync(new URL("texts.json", import.meta.url), "utf8"));

export function specOf({ strategy, template, start, max, dated: period, zone, ...dating }) {
  const range = { start: start && BigInt(start), max: max && BigInt(max) };
  return {
    strategy,
    template,
    ...range,
    ...(period ? { dated: { period, zone, ...dating } } : { zone }),
  };
}

export function optionsOf(name, sequence) {
  const { strategy, template, dated, ...rest } = specOf(sequence);
  const period = dated && DatingPeriod[`DATING_PERIOD_${dated.period.toUpperCase()}`];
  const given = Object.entries({ ...rest, dated: dated && { ...dated, period } });
  const options = Object.fromEntries(given.filter(([, value]) => value !== undefined));
  return { name, template, [strategy.replace("-i", "I")]: options };
}
