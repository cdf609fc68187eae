/** Text that is HTML already. */
export interface Markup {
  readonly html: string;
}

type Part = string | number | false | undefined | Markup | readonly Part[];

/** A template of HTML. What is put into it stays text, unless it is `Markup` itself. */
export function markup(literals: TemplateStringsArray, ...parts: Part[]): Markup {
  return { html: String.raw({ raw: literals }, ...parts.map(htmlOf)) };
}

function htmlOf(part: Part): string {
  if (part === undefined || part === false) return "";
  if (typeof part === "object") return "html" in part ? part.html : part.map(htmlOf).join("");
  return String(part).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Messages put commands between backticks. */
export function withCode(message: string): Markup {
  const parts = message.split(/`([^`]*)`/);
  return markup`${parts.map((part, at) => (at % 2 ? markup`<code>${part}</code>` : part))}`;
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

/** On a narrow screen a row wraps, and each figure takes its column's title. */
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
