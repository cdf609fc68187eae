import type { Sequence } from "../../proto/index.js";
import { layoutOf, type SnowflakeLayout, totalBits } from "../codec/layout.js";
import { checkNewTemplate } from "../codec/template/first-use.js";
import { periodOf, prefixOf, today } from "../codec/template/periods.js";
import { type Shape, shapeOf } from "../codec/template/spec.js";
import { checkTemplate, createTemplate, type Template } from "../codec/template/template.js";
import type { Block, DrawnBlocks } from "../common/blocks/block.js";
import { quote, TicketdError } from "../common/errors.js";

/** So that a fake's texts are the same in every run. */
const FAKE_SECRET = Buffer.alloc(16);

/** A sequence with no gaps and no history. Its times are the test's, which may be faked. */
export class FakeSequence {
  readonly definition: Sequence;
  readonly secret: Buffer | undefined;
  readonly template: Pick<Template, "format" | "parse">;
  readonly #shape: Shape;
  /** The last number of each scope and period. */
  readonly #lasts = new Map<string, { scope: string; period?: string; last: bigint }>();
  /** For Snowflake: the next ID's tick and counter, as one number. */
  #position = 0n;

  constructor(definition: Sequence, secret: Buffer = FAKE_SECRET) {
    const { name, snowflake, autoIncrement, ordered, gapless, template } = definition;
    if ([snowflake, autoIncrement, ordered, gapless].filter(Boolean).length !== 1) {
      throw new TicketdError("INVALID_DEFINITION", `sequence "${name}" needs exactly one strategy`);
    }
    this.definition = definition;
    this.#shape = shapeOf({ ...definition, template: "{n}" });
    if (template !== undefined) checkNewTemplate(definition);
    this.secret = template && checkTemplate(definition).hasSecret ? secret : undefined;
    this.template = createTemplate(
      template ? definition : { strategy: gapless ? "gapless" : "auto-increment", template: "{n}" },
      { secret: this.secret },
    );
  }

  get start(): bigint {
    return this.#shape.min;
  }

  draw(count: number, forCache = false): DrawnBlocks {
    const { snowflake, gapless, ordered } = this.definition;
    if (gapless) throw this.wrongStrategy("is gapless. Use assign");
    if (ordered && forCache) throw this.wrongStrategy("is ordered, so it cannot be prefetched");
    if (snowflake) return { blocks: this.#snowflakes(count), maxAgeMs: 0 };
    const { dated, periodSize = 0n } = this.#shape;
    const period = this.periodOf(undefined);
    const base = period && dated ? prefixOf(period, dated) * periodSize : 0n;
    const first = base + this.take(count, "", period);
    return { blocks: [{ first, step: 1n, count }], maxAgeMs: 0, ordered: ordered && true };
  }

  /** Returns the first of `count` numbers. */
  take(count: number, scope: string, period: string | undefined): bigint {
    const before = this.lastOf(scope, period);
    const last = before + BigInt(count);
    if (last > this.#shape.max) {
      const { name } = this.definition;
      throw new TicketdError("SEQUENCE_EXHAUSTED", `sequence "${name}" has too few IDs left`);
    }
    this.advance(last, scope, period);
    return before + 1n;
  }

  lastOf(scope: string, period: string | undefined): bigint {
    return this.#lasts.get(JSON.stringify([scope, period]))?.last ?? this.start - 1n;
  }

  advance(last: bigint, scope: string, period: string | undefined): void {
    if (last <= this.lastOf(scope, period)) return;
    this.#lasts.set(JSON.stringify([scope, period]), { scope, period, last });
  }

  /** The scopes and periods that have a number. */
  places(): { scope: string; period?: string }[] {
    return [...this.#lasts.values()];
  }

  today(): string {
    return today(this.#shape.days);
  }

  /** The period of a day, or of today, if the sequence is dated. */
  periodOf(date: string | undefined): string | undefined {
    const { dated } = this.#shape;
    if (!dated && !date) return undefined;
    const day = date ?? this.today();
    const period = periodOf(day, dated);
    if (period) return dated && period;
    throw new TicketdError("INVALID_ARGUMENT", `${quote(day)} is no day from 2000 to 2099`);
  }

  layout(): SnowflakeLayout {
    if (!this.definition.snowflake) throw this.wrongStrategy("is not a Snowflake sequence");
    return layoutOf(this.definition.snowflake);
  }

  wrongStrategy(why: string): TicketdError {
    return new TicketdError("WRONG_STRATEGY", `sequence "${this.definition.name}" ${why}`);
  }

  /** All of worker number 0. */
  #snowflakes(count: number): Block[] {
    const { epochMs, bits, tickMs = 1, counterFirst } = this.layout();
    const perTick = 2n ** BigInt(bits.counter);
    const tickStep = 2n ** BigInt(totalBits(bits) - bits.time);
    const step = counterFirst ? tickStep / perTick : 1n;
    const now = BigInt(Math.max(1, Math.floor((Date.now() - epochMs) / tickMs))) * perTick;
    if (this.#position < now) this.#position = now;
    const blocks: Block[] = [];
    for (let left = count; left > 0;) {
      const counter = this.#position % perTick;
      const first = (this.#position / perTick) * tickStep + counter * step;
      const block = { first, step, count: Math.min(left, Number(perTick - counter)) };
      blocks.push(block);
      this.#position += BigInt(block.count);
      left -= block.count;
    }
    return blocks;
  }
}
