import { readSecret } from "../../../client/codec/secret.js";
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

/** Checks the request, and returns the text to propose, if it asks for one. */
export function proposeText(
  definition: Definition,
  { template, secret }: TextRequest,
  runtime: Runtime,
): Text | undefined {
  const hasSecret =
    template !== undefined && checkTemplate(templateSpec(definition, template)).hasSecret;
  if (secret && !hasSecret) {
    throw invalidDefinition("a secret needs a template with {secret62} or {secret32} beside it");
  }
  if (template === undefined) return undefined;
  if (!hasSecret) return { template, pending: true };
  return { template, secret: hexOf(secret ?? runtime.randomBytes(32)), pending: true };
}

/** Throws unless the sequence has what the request asks for. A request may leave either part out. */
export function checkSameText(name: string, held: Text | undefined, asked: TextRequest): void {
  const differs = (how: string) =>
    new TicketdError("DEFINITION_DIFFERS", `sequence "${name}" ${how}`);
  if (asked.template === undefined) return;
  if (!held) {
    throw differs(
      `exists with no template. Add it with \`ticketd sequence update ${name} --template ${shellWord(asked.template)}\``,
    );
  }
  const never = "which never changes, since texts are printed and stored. Choose another name";
  if (held.template !== asked.template)
    throw differs(`has the template ${quote(held.template)}, ${never}`);
  if (asked.secret && held.secret !== hexOf(asked.secret))
    throw differs(`has another secret, ${never}, or give no secret`);
}

function hexOf(secret: Uint8Array): string {
  return Buffer.from(readSecret(secret)).toString("hex");
}
