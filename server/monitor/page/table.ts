// The page's tables. On a narrow screen a row wraps, and each figure takes its column's title.
import { type Markup, markup, withCode } from "./markup.js";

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
    return markup`<tbody id="${name}-${Buffer.from(row.key).toString("base64url")}">
      <tr><td class="name"><b>${row.name}</b></td><td>${row.about}</td>${figures}</tr>${advice}</tbody>`;
  };
  const heads = titles.map((title) => markup`<th class="number">${title}</th>`);
  return markup`<table><thead><tr><th>${name}</th><th>${about}</th>${heads}</tr></thead>${rows.map(bodyOf)}</table>`;
}
