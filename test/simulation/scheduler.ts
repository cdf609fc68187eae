/** Midnight comes in the midst of the faults, for the sake of dated sequences. */
const START_MS = Date.UTC(2026, 5, 1) - 20_000;
/** A run takes some thousands. */
const MAX_EVENTS = 500_000;

/** Virtual time: events run in order, each once the promise jobs of the one before are done. */
export class Scheduler {
  nowMs = 0;
  /** Latest first. */
  #events = [];

  /** The true time, which clocks may be off from. */
  get wallMs() {
    return START_MS + this.nowMs;
  }

  after(delayMs, action) {
    const event = { atMs: this.nowMs + Math.max(0, Math.ceil(delayMs)), action };
    let [index, end] = [0, this.#events.length];
    while (index < end) {
      const middle = (index + end) >> 1;
      if (this.#events[middle].atMs > event.atMs) index = middle + 1;
      else end = middle;
    }
    this.#events.splice(index, 0, event);
    return () => (event.action = undefined);
  }

  sleep(delayMs) {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  /** Runs events until `story` settles. */
  async run(story) {
    let over = false;
    const end = () => (over = true);
    story.then(end, end);
    for (let count = 0; count < MAX_EVENTS; count++) {
      // A tick that is queued from a promise job runs after all other promise jobs.
      await null;
      await new Promise(process.nextTick);
      if (over) return story;
      let event;
      do event = this.#events.pop();
      while (event && !event.action);
      if (!event) throw new Error("nothing is left to happen, and the story has not ended");
      this.nowMs = event.atMs;
      event.action();
    }
    throw new Error("the story does not end");
  }
}

/** A process that can be paused or killed, and has a clock of its own. It is the core's Runtime. */
export class Process {
  alive = true;
  /** The furthest that its clock has ever been behind. */
  mostBehindMs = 0;
  #skewMs = 0;
  #steps = [];
  #pausedUntilMs = 0;
  /** How old the next reading of the wall clock is when the program gets to use it. */
  #readingAgeMs = 0;
  #scheduler;
  #bootMs;

  constructor(scheduler, random) {
    this.#scheduler = scheduler;
    this.#bootMs = scheduler.nowMs;
    this.random = random.next;
  }

  get skewMs() {
    return this.#skewMs;
  }

  set skewMs(skewMs) {
    this.#steps.push({ atMs: this.#scheduler.nowMs, fromMs: this.#skewMs });
    this.#skewMs = skewMs;
    this.mostBehindMs = Math.max(this.mostBehindMs, -skewMs);
  }

  /** Every skew that its clock has had for this long. */
  skewsWithin(ms) {
    const steps = this.#steps.filter(({ atMs }) => atMs >= this.#scheduler.nowMs - ms);
    return [...steps.map(({ fromMs }) => fromMs), this.#skewMs];
  }

  get paused() {
    return this.#scheduler.nowMs < this.#pausedUntilMs;
  }

  pause(durationMs) {
    this.#pausedUntilMs = Math.max(this.#pausedUntilMs, this.#scheduler.nowMs + durationMs);
  }

  /** A pause can fall between any two statements. This one follows a reading of the wall clock. */
  pauseAfterReading(durationMs) {
    if (this.paused) return;
    this.pause(durationMs);
    this.#readingAgeMs = durationMs;
  }

  /** A pause that its monotonic clock does not see, as of a machine that is suspended. */
  suspend(durationMs) {
    this.pause(durationMs);
    this.#bootMs += durationMs;
    this.mostBehindMs += durationMs;
  }

  wallMs() {
    const ageMs = this.#readingAgeMs;
    this.#readingAgeMs = 0;
    return this.#scheduler.wallMs + this.skewMs - ageMs;
  }

  monotonicMs() {
    return this.#scheduler.nowMs - this.#bootMs;
  }

  /** No two simulated processes draw the same numbers. */
  renewRandomness() {}

  randomBytes(count) {
    return Uint8Array.from({ length: count }, () => 256 * this.random());
  }

  uuid() {
    return this.random().toString(36).slice(2);
  }

  /** As in Node, no timer is shorter than a millisecond. */
  after(delayMs, callback) {
    const fire = () => {
      if (!this.alive) return;
      if (!this.paused) return callback();
      cancel = this.#scheduler.after(this.#pausedUntilMs - this.#scheduler.nowMs, fire);
    };
    let cancel = this.#scheduler.after(Math.max(1, delayMs), fire);
    return () => cancel();
  }
}
