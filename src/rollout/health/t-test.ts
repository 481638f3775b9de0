// Student's t-test for two groups with a common spread.

export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return mean(sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1));
}

/** The chance that Student's t with so many degrees of freedom exceeds `t`. For whole degrees it is a finite series. */
export function upperTail(t: number, degrees: number): number {
  const angle = Math.atan(t / Math.sqrt(degrees));
  const odd = degrees % 2;
  let term = odd ? Math.cos(angle) : 1;
  let sum = 0;
  for (let power = odd; power <= degrees - 2; power += 2) {
    sum += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  const within = odd ? (2 / Math.PI) * (angle + Math.sin(angle) * sum) : Math.sin(angle) * sum;
  return (1 - within) / 2;
}

/**
 * The chance that the second group's mean comes out so far above the first's, if it truly lay `margin` above.
 * Each group needs two values. `leastSpread` keeps groups that happen to agree exactly from proving anything.
 */
export function chanceOfGap(
  first: readonly number[],
  second: readonly number[],
  margin: number,
  leastSpread: number,
): number {
  const squares = (values: readonly number[]): number => {
    const centre = mean(values);
    return values.reduce((sum, value) => sum + (value - centre) ** 2, 0);
  };
  const degrees = first.length + second.length - 2;
  const spread = Math.max(leastSpread, Math.sqrt((squares(first) + squares(second)) / degrees));
  const error = spread * Math.sqrt(1 / first.length + 1 / second.length);
  return upperTail((mean(second) - mean(first) - margin) / error, degrees);
}
