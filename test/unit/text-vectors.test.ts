import { expect, test } from "vitest";
import { createTemplate } from "../../client/codec/index.js";
import { checkNewTemplate } from "../../client/codec/template/first-use.js";
import { periodAt } from "../../client/common/calendar.js";
import { specOf, VECTORS } from "../vectors/texts.js";

test.each(VECTORS.texts)("$sequence.template gives $text", (vector) => {
  const { sequence, call, number, text } = vector;
  const { zone = "UTC", dayStarts } = sequence;
  const date =
    call.date ??
    (call.now && periodAt({ period: "day", zone, dayStarts }, Date.parse(call.now)).firstDay);
  checkNewTemplate(specOf(sequence));
  const template = createTemplate(specOf(sequence));
  expect(template.format(BigInt(number), { scope: call.scope, date })).toBe(text);
  const parsed = template.parse(text, { scope: call.scope });
  expect(template.format(parsed.id, parsed)).toBe(text);
  expect(parsed.id).toBe(BigInt(number));
  if (sequence.strategy === "gapless")
    expect([date, parsed.period]).toEqual([vector.date, vector.period]);
});

test.each(VECTORS.refusedCalls)(
  "$sequence.template refuses $call",
  ({ sequence, call, reason }) => {
    const { format } = createTemplate(specOf(sequence));
    expect(() => format(1n, call)).toThrow(expect.objectContaining({ reason }));
  },
);

test.each(VECTORS.refusedTemplates)("$sequence.template is refused: $says", (vector) => {
  const { sequence, reason, says } = vector;
  expect(() => checkNewTemplate(specOf(sequence))).toThrow(
    expect.objectContaining({ reason, message: expect.stringContaining(says) }),
  );
});

test("every token but the secrets has a vector", () => {
  const used = VECTORS.texts.flatMap(({ sequence }) => sequence.template.match(/(?<=\{)\w+/g));
  expect(() => createTemplate({ strategy: "gapless", template: "{what}" })).toThrow(
    expect.objectContaining({
      message: expect.toSatisfy((message) =>
        message
          .split("Those are ")[1]
          .match(/\w+/g)
          .every((name) => used.includes(name) || name.startsWith("secret")),
      ),
    }),
  );
});
