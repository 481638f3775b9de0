import { describe, expect, it } from 'vitest';
import { chanceOfGap, upperTail } from '../../src/rollout/health/t-test.ts';
import { seeded } from '../../src/simulator/random.ts';

describe("Student's t", () => {
  it.each([
    [1, 12.706, 0.025],
    [2, 2.92, 0.05],
    [5, 3.365, 0.01],
    [6, -1.943, 0.95],
    [30, 3.385, 0.001],
  ])('with %i degrees of freedom exceeds %f as the tables say', (degrees, t, chance) => {
    expect(upperTail(t, degrees)).toBeCloseTo(chance, 4);
  });

  it('finds a gap between like groups as often as it says', () => {
    const random = seeded(1);
    const group = (length) => Array.from({ length }, () => Math.log(random.logNormal(1, 0.3)));
    const found = Array.from({ length: 10_000 }, () => chanceOfGap(group(6), group(2), 0, 0)).filter(
      (one) => one < 0.05,
    );
    expect(found.length / 10_000).toBeCloseTo(0.05, 2);
  });
});
