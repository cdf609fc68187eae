/** Clocks are off by whole ticks, so that two holders of a worker number meet in the same ID. */
export const TICK_MS = 500;

/** What may go wrong in one run, beside the faults that pass. docs/testing.md describes each. */
export const WEATHERS = [
  { name: "anchored", anchored: true, zombies: true },
  { name: "stormy", catastrophes: true, rewinds: true },
  { name: "split", zombies: true, rewinds: true },
  { name: "wild clocks", wildClocks: true },
  { name: "copies", copies: true },
];
