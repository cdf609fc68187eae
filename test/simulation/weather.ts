/** Clocks are off by whole ticks, so that two holders of a worker number meet in the same ID. */
export const TICK_MS = 500;

/**
 * What may go wrong in one run. No kind of weather allows everything, since some faults are covered
 * only in the absence of others; docs/testing.md says which.
 */
export const WEATHERS = [
  { name: "anchored", anchored: true, zombies: true, commands: true, snowflake: true },
  { name: "stormy", commands: true, catastrophes: true, snowflake: true },
  { name: "split", zombies: true, commands: true },
  { name: "wild clocks", wildClocks: true, snowflake: true },
];
