import { describe, expect, it } from 'vitest';
import { BUGS } from './bugs.ts';
import { loadSimulation, seedThatCatches } from './load.ts';

describe('the fault simulation', () => {
  it('breaks no rule in 200 seeds, of every kind and outcome', async () => {
    const simulate = await loadSimulation();
    const seen = new Set();
    for (let seed = 1; seed <= 200; seed += 1) {
      const { breaches, story, kind, outcomes } = await simulate(seed);
      if (breaches.length > 0) expect.fail(`npm run simulate -- --seed ${seed}\n${story()}`);
      for (const outcome of outcomes) seen.add(`${kind} ${outcome}`);
    }
    const outcomes = ['succeeded', 'rolled-back', 'halted'];
    const expected = ['surge', 'blue-green', 'supervised'].flatMap((kind) => outcomes.map((end) => `${kind} ${end}`));
    expect([...seen]).toEqual(expect.arrayContaining(expected));
  });

  it('replays from a seed', async () => {
    const [first, second] = [await loadSimulation(), await loadSimulation()];
    expect((await first(7)).story()).toBe((await second(7)).story());
  });

  it.each(Object.keys(BUGS))('catches an engine that %s', async (bug) => {
    expect(await seedThatCatches(bug, 2000, BUGS[bug].searchFrom)).toBeDefined();
  });
});
