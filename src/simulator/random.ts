/** Seeded, so that every run replays from its seed. */
export interface Random {
  /** In [0, 1). */
  next(): number;
  /** Both ends included. */
  int(least: number, most: number): number;
  chance(probability: number): boolean;
  pick<T>(items: readonly [T, ...T[]]): T;
  oneOf<T>(items: readonly T[]): T | undefined;
  logNormal(median: number, sigma: number): number;
}

export function seeded(seed: number): Random {
  let state = Math.imul(seed, 0x2c1b3c6d) ^ 0x5bd1e995;
  // A Weyl sequence through a 32-bit finaliser.
  const next = (): number => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
  const int = (least: number, most: number): number => least + Math.floor(next() * (most - least + 1));
  const oneOf = <T>(items: readonly T[]): T | undefined => items[int(0, items.length - 1)];
  return {
    next,
    int,
    oneOf,
    chance: (probability) => next() < probability,
    pick(items) {
      // An item may itself be undefined, so `oneOf(items) ?? items[0]` would favour the first.
      const index = int(0, items.length - 1);
      return items.reduce((picked, item, at) => (at === index ? item : picked), items[0]);
    },
    logNormal: (median, sigma) =>
      median * Math.exp(sigma * Math.sqrt(-2 * Math.log(1 - next())) * Math.cos(2 * Math.PI * next())),
  };
}
