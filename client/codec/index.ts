// `ticketd/codec`: pure functions on IDs. Nothing here touches the network.
export { TicketdError } from "../common/errors.js";
export { type Base62Options, fromBase62, toBase62 } from "./base62.js";
export {
  DEFAULT_LAYOUT,
  type LayoutOptions,
  type PresetName,
  PRESETS,
  type SnowflakeBits,
  type SnowflakeLayout,
} from "./layout.js";
export { createObfuscator, type Obfuscator } from "./obfuscator.js";
export { decodeSnowflake, type SnowflakeFields, snowflakeRange } from "./snowflake.js";
export { previewTemplate, type TemplatePreview } from "./template/preview.js";
export type { TemplatedSequence, TemplateSpec } from "./template/spec.js";
export {
  createTemplate,
  type ParsedText,
  type Template,
  type TextContext,
} from "./template/template.js";
export { inspectUuid, type UuidFields } from "./uuid.js";
