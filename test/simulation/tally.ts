/** Of each strategy's IDs or numbers, at least this share must have been checked. */
const MIN_CHECKED = 0.9;
/** At most this share of the runs that have a strategy may check nothing of it. */
const MAX_BLIND = 0.01;
/** In fewer runs, one excuse can outweigh the rest. */
const MIN_RUNS = 100;

/** What the judge checked and excused over many runs. A judge that excuses too much finds nothing. */
export class Tally {
  #runs = 0;
  #strategies = {};

  add({ tally }) {
    this.#runs++;
    for (const [strategy, { made, excused }] of Object.entries(tally)) {
      const sum = (this.#strategies[strategy] ??= { made: 0, excused: 0, runs: 0, blind: 0 });
      sum.made += made;
      sum.excused += excused;
      sum.runs++;
      if (made === 0) sum.blind++;
    }
  }

  /** The strategies of which too little was checked. */
  get tooFew() {
    if (this.#runs < MIN_RUNS) return [];
    return ["snowflake", "auto-increment", "ordered", "gapless"].filter((strategy) => {
      const { made = 0, excused, runs, blind } = this.#strategies[strategy] ?? {};
      return !made || made < MIN_CHECKED * (made + excused) || blind > Math.ceil(MAX_BLIND * runs);
    });
  }

  toString() {
    const lines = Object.entries(this.#strategies).map(
      ([strategy, { made, excused, runs, blind }]) =>
        `${strategy}: ${made} checks made and ${excused} excused; none made in ${blind} of ${runs} runs`,
    );
    return [...lines, ...this.tooFew.map((name) => `too few checks of ${name}`)].join("\n");
  }
}
