// The page's tables. On a narrow screen a row wraps, and each figure takes its column's title.
import type { Report } from "../../api/status.js";
import type { Usage, Use } from "../usage.js";
import { type Markup, markup, withCode } from "./markup.js";

export interface PageData extends Report {
  readonly uses: readonly Use[];
  readonly failures: ReturnType<Usage["failures"]>;
  readonly rates: ReadonlyMap<string, number> | undefined;
  /** Part of a sequence's name. */
  readonly find: string;
}

export type Tone = "good" | "warn" | "bad";

export interface Row {
  /** Lets a refresh find the row again, wherever it has moved. */
  readonly key: string;
  readonly name: string;
  readonly about: Markup | string;
  readonly figures: readonly (Markup | string)[];
  readonly advice?: readonly (readonly [Tone, string])[];
}

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** "|| 0" takes the sign off a negative zero. */
export const wholeOf = (value: number) => whole.format(Math.round(value) || 0);
export const rateOf = (rate: number | undefined) => (rate === undefined ? "…" : rough.format(rate));
export const counted = (count: number, noun: string) =>
  `${wholeOf(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Rates of one order of magnitude rank alike, so that rows keep their places while they are read. */
export const magnitudeOf = (rate = 0) => Math.ceil(Math.log10(1 + rate));

export function durationOf(seconds: number): string {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return `${wholeOf(Math.floor(seconds / 3600))} h`;
}

export function table([name, about, ...titles]: string[], rows: readonly Row[]): Markup {
  const bodyOf = (row: Row) => {
    const figures = row.figures.map(
      (figure, at) => markup`<td class="number" data-label="${titles[at]}">${figure}</td>`,
    );
    const advice = row.advice?.map(
      ([tone, text]) =>
        markup`<tr class="advice ${tone}"><td colspan="${2 + titles.length}">${withCode(text)}</td></tr>`,
    );
    // Idiomorph puts an id into a selector, so it must hold no quote.
    return markup`<tbody id="row-${Buffer.from(`${about} ${row.key}`).toString("base64url")}">
      <tr><td class="name"><b>${row.name}</b></td><td class="about">${row.about}</td>${figures}</tr>${advice}</tbody>`;
  };
  const heads = titles.map((title) => markup`<th class="number">${title}</th>`);
  return markup`<table><thead><tr><th>${name}</th><th>${about}</th>${heads}</tr></thead>${rows.map(bodyOf)}</table>`;
}
