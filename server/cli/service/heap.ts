// Keeps a busy process small, by setting when and where V8 collects.
import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Each half of the young generation doubles as it grows, so it rests at 16 MB, Node 20's limit. */
const HALF_GROWS_BELOW_BYTES = 12 * 2 ** 20;

export function limitHeap(): void {
  // Many calls in flight look long-lived to V8, which then allocates later ones in the old generation.
  // There they outstay their end, and every young collection has to copy what they point to.
  setFlagsFromString("--no-allocation-site-pretenuring");
  // An ended call keeps its native memory until a full collection. With this, one comes when the old
  // generation has 2.5 times its live size, instead of four. At twice, large batches are a third slower.
  setFlagsFromString("--heap-growing-percent=150");
  if (parseInt(process.versions.node) >= 24) limitYoungGeneration();
}

/**
 * Node 24 lets V8's young generation reach 128 MB, which takes a server past 400 MB and makes it no
 * faster. Earlier versions need no limit, and Node 20 lacks the first flag.
 */
function limitYoungGeneration(): void {
  // With this, the buffers of large batches are freed by quick collections instead of full ones.
  setFlagsFromString("--scavenger-max-new-space-capacity-mb=8");
  // V8 reads the young generation's limit only at launch, but its growth factor at every step.
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find((space) => space.space_name === "new_space");
    // `space_size` would not do: it halves whenever V8 gives back the half that is not in use.
    const halfBytes = young ? young.space_used_size + young.space_available_size : 0;
    const mayGrow = halfBytes < HALF_GROWS_BELOW_BYTES;
    setFlagsFromString(`--semi-space-growth-factor=${mayGrow ? 2 : 1}`);
  }).observe({ type: "gc" });
}
