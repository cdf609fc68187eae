import { readSecret } from "../../../client/codec/secret.js";
import { checkNewTemplate, writtenOut } from "../../../client/codec/template/first-use.js";
import type { TemplateSpec } from "../../../client/codec/template/spec.js";
import { checkTemplate } from "../../../client/codec/template/template.js";
import { quote, TicketdError } from "../../../client/common/errors.js";
import { type Definition, invalidDefinition } from "../protocol/definition.js";
import { shellWord } from "../protocol/sequence-problems.js";
import type { Text } from "../protocol/text.js";
import type { Runtime } from "../runtime.js";

/** A template as a request gives it. Without `secret`, a key is made if the template needs one. */
export interface TextRequest {
  readonly template?: string;
  readonly secret?: Uint8Array;
}

/** A definition with its current settings, as the codec takes it. */
export function templateSpec(definition: Definition, template: string): TemplateSpec {
  return { ...definition, template } as TemplateSpec;
}

/** Throws unless the request could be the sequence's. Says whether its template has a secret. */
export function checkText(definition: Definition, { template, secret }: TextRequest): boolean {
  const hasSecret =
    template !== undefined && checkTemplate(templateSpec(definition, template)).hasSecret;
  if (secret && !hasSecret) {
    throw invalidDefinition("a secret needs a template with {secret62} or {secret32} beside it");
  }
  return hasSecret;
}

/** Checks the request of a sequence that has no template, and returns the text to propose, if it asks for one. */
export function proposeText(
  definition: Definition,
  request: TextRequest,
  runtime: Runtime,
  { isNewSequence }: { isNewSequence: boolean },
): Text | undefined {
  const { template, secret } = request;
  const hasSecret = checkText(definition, request);
  if (template === undefined) return undefined;
  checkNewTemplate(templateSpec(definition, template), { isNewSequence });
  if (!hasSecret) return { template, pending: true };
  return { template, secret: hexOf(secret ?? runtime.randomBytes(32)), pending: true };
}

/** Throws unless the sequence has what the request asks for. A request may leave either part out. */
export function checkSameText(
  definition: Definition,
  held: Text | undefined,
  asked: TextRequest,
): void {
  const { name } = definition;
  const differs = (how: string) =>
    new TicketdError("DEFINITION_DIFFERS", `sequence "${name}" ${how}`);
  if (asked.template === undefined) return;
  if (!held) {
    throw differs(
      `exists with no template. Add it with \`ticketd sequence update ${name} --template ${shellWord(asked.template)}\``,
    );
  }
  const never = "which never changes, since texts are printed and stored. Choose another name";
  if (!giveSameTexts(definition, held.template, asked.template))
    throw differs(`has the template ${quote(held.template)}, ${never}`);
  if (asked.secret && held.secret !== hexOf(asked.secret))
    throw differs(`has another secret, ${never}, or give no secret`);
}

/** A {mm} that never changes is no longer stored, so one file must be able to name it by its digits. */
function giveSameTexts(definition: Definition, held: string, asked: string): boolean {
  const digitsOf = (template: string) => writtenOut(templateSpec(definition, template));
  return held === asked || digitsOf(held) === digitsOf(asked);
}

function hexOf(secret: Uint8Array): string {
  return Buffer.from(readSecret(secret)).toString("hex");
}
