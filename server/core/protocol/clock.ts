/** How far a server's clock may be from a node's. The nodes hold the same figure. */
export const CLOCK_TOLERANCE_MS = 5000;

export function isInLine(skewMs: number): boolean {
  return Math.abs(skewMs) <= CLOCK_TOLERANCE_MS;
}

/** The middle one, so that one wrong clock does not count. `tie` picks between two middle ones. */
export function middleClockMs(clocksMs: readonly number[], tie: "earlier" | "later"): number {
  const at = (tie === "later" ? clocksMs.length : clocksMs.length - 1) >> 1;
  return [...clocksMs].sort((a, b) => a - b)[at] ?? 0;
}

export function describeSkew(skewMs: number): string {
  return `${(Math.abs(skewMs) / 1000).toFixed(1)} s ${skewMs > 0 ? "ahead of" : "behind"}`;
}
