// What `decode` says of a list as a whole.
import { grouped, say, warn } from "../../output/output.js";

const SHOWN_OF_A_KIND = 3;
/** The digits of a number that a spreadsheet keeps. */
const KEPT_DIGITS = 15;
/** Fewer zeros than this, over all the IDs, may well be chance. */
const TELLING_ZEROS = 4;

/** Reports the first few errors of each kind, and counts the rest. */
export class ErrorTally {
  readonly #kinds = new Map<string, number>();
  #shown = 0;
  #all = 0;

  report(where: string, message: string): void {
    const kind = message.replace(/"(\\.|[^"\\])*"|\d+/g, "");
    const count = (this.#kinds.get(kind) ?? 0) + 1;
    this.#kinds.set(kind, count);
    this.#all++;
    if (count > SHOWN_OF_A_KIND) return;
    this.#shown++;
    say(`error: ${where}${message}`);
  }

  end(): void {
    const more = this.#all - this.#shown;
    if (more > 0) say(`error: ${grouped(more)} more like these, ${grouped(this.#all)} in all`);
  }
}

/** A spreadsheet that takes IDs for numbers writes zeros in the place of their last digits. */
export class DroppedDigits {
  #zeros = 0;
  #onlyZeros = true;

  see(id: bigint): void {
    const rest = String(id).slice(KEPT_DIGITS);
    this.#zeros += rest.length;
    this.#onlyZeros &&= Number(rest) === 0;
  }

  end(): void {
    if (!this.#onlyZeros || this.#zeros < TELLING_ZEROS) return;
    warn(
      `every ID has only zeros after its first ${KEPT_DIGITS} digits. Most likely a spreadsheet has ` +
        "dropped the others, and the workers and counters are wrong. Export the IDs again, with " +
        "their column as text",
    );
  }
}
