/** Every ID drawn from one sequence, at 8 bytes each, to be judged afterwards. */
export class Ledger {
  count = 0;
  #ids = new BigInt64Array(1024);

  add(ids) {
    if (this.count + ids.length > this.#ids.length) {
      const larger = new BigInt64Array(2 * (this.count + ids.length));
      larger.set(this.#ids.subarray(0, this.count));
      this.#ids = larger;
    }
    this.#ids.set(ids, this.count);
    this.count += ids.length;
  }

  sorted() {
    return this.#ids.subarray(0, this.count).sort();
  }

  /** How many IDs are a second copy of another, or not positive. */
  repeats() {
    const ids = this.sorted();
    let repeats = 0;
    for (let at = 0, previous = 0n; at < ids.length; previous = ids[at++]) {
      if (ids[at] === previous || ids[at] <= 0n) repeats++;
    }
    return repeats;
  }
}

export const isIncreasing = (ids, after = 0n) => ids.every((id, at) => id > (ids[at - 1] ?? after));
