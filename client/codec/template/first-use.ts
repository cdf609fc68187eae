// The rules that hold only when a template is first stored. One that is stored is used as it is.
import { fieldsOf } from "./periods.js";
import { type Checked, checked } from "./rules.js";
import { shapeOf, type TemplatedSequence } from "./spec.js";
import { templateError, type Token, tokensOf } from "./tokens.js";

/** Throws INVALID_DEFINITION, unless the sequence may be given this template. */
export function checkNewTemplate(sequence: TemplatedSequence, { isNewSequence = true } = {}): void {
  const result = checked(sequence);
  checkChanging(result);
  if (isNewSequence) return;
  const { template, tokens } = result;
  const refuse = ({ source, at }: Token, why: string) =>
    templateError(
      template,
      `${source} ${why}. Create a new sequence with this template, and move the numbers with ` +
        "`ticketd number import`",
      at,
    );
  const doc = tokens.find(({ kind }) => kind === "doc");
  if (doc) throw refuse(doc, "cannot be added later, since earlier entries may have no date");
  const scope = tokens[0]?.kind === "rf" && tokens.find(({ kind }) => kind === "scope");
  if (scope)
    throw refuse(scope, "cannot be added later after {rf}, since earlier scopes may not fit");
}

/** The template with the digits of each {mm} and {dd} that never changes. It gives the same texts. */
export function writtenOut(sequence: TemplatedSequence): string {
  const { template, dated } = shapeOf(sequence);
  return withFixed({ tokens: tokensOf(template), dated }, (digits) => digits);
}

function checkChanging(result: Checked): void {
  const { template, tokens, dated, scoped } = result;
  const fixed = tokens.find((token) => fixedDigitsOf(token, result));
  if (!fixed || !dated) return;
  const ofDocument = withFixed(result, (_, { source }) => source.replace("{", "{doc_"));
  throw templateError(
    template,
    `${fixed.source} shows the first day of the ${dated.period}, so it would always be ` +
      `${fixedDigitsOf(fixed, result)}. For the document's own date, write ${ofDocument}` +
      `${scoped ? "" : " in a gapless sequence"}. For those digits, write ` +
      withFixed(result, (digits) => digits),
    fixed.at,
  );
}

function withFixed(
  result: Pick<Checked, "tokens" | "dated">,
  write: (digits: string, token: Token) => string,
): string {
  return result.tokens
    .map((token) => {
      const digits = fixedDigitsOf(token, result);
      return digits ? write(digits, token) : token.source;
    })
    .join("");
}

function fixedDigitsOf(token: Token, { dated }: Pick<Checked, "dated">): string | undefined {
  if (token.kind !== "date" || !dated) return undefined;
  const fixed = { year: ["mm", "dd"], month: ["dd"], day: [""] }[dated.period];
  if (!fixed.includes(token.name)) return undefined;
  return fieldsOf(`2001-${dated.yearStarts ?? "01-01"}`, dated)[token.name];
}
