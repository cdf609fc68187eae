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
