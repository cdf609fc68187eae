/** How far a server's clock may be from a node's. The nodes hold the same figure. */
export const CLOCK_TOLERANCE_MS = 5000;

export function isInLine(skewMs: number): boolean {
  return Math.abs(skewMs) <= CLOCK_TOLERANCE_MS;
}

export function describeSkew(skewMs: number): string {
  return `${(Math.abs(skewMs) / 1000).toFixed(1)} s ${skewMs > 0 ? "ahead of" : "behind"}`;
}
