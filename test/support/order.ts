/** Counts the IDs that are not above every ID which had been returned before their call began. */
export class OrderWatch {
  outOfOrder = 0;
  #highestReturned = 0n;

  /** Makes a call that gives an ID, or a rising list of them. */
  async watch(call) {
    const floor = this.#highestReturned;
    const result = await call();
    const ids = [result].flat();
    this.outOfOrder += ids.filter((id) => id <= floor).length;
    if (ids.at(-1) > this.#highestReturned) this.#highestReturned = ids.at(-1);
    return result;
  }
}
