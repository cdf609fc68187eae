/** Chance that replays from a seed: a Weyl sequence through the finaliser of MurmurHash3. */
export function seeded(seed) {
  const mix = (value) => {
    value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
    value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
    return (value ^ (value >>> 16)) >>> 0;
  };
  let state = mix(seed + 1);
  const next = () => mix((state = (state + 0x9e3779b9) | 0)) / 2 ** 32;
  return {
    next,
    chance: (share) => next() < share,
    /** A whole number, both ends included. */
    between: (low, high) => low + Math.floor(next() * (high - low + 1)),
    pick: (items) => items[Math.floor(next() * items.length)],
  };
}
