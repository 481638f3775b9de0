import { expect, it } from 'vitest';
import { AWS } from '../../bench/cost/tariffs.ts';
import { rolloutUsage } from '../../bench/cost/usage.ts';
import { DAY_MS } from '../../src/rollout/model/policy.ts';

// Each cloud's own test shows that `maxTurns` turns fit one execution, whatever the retries. Here the engine keeps to it.

async function roll(size, policy) {
  const rolled = await rolloutUsage(AWS, { size, kubernetes: false }, policy);
  expect(rolled.world.group.live().filter(({ image }) => image.name === 'v2')).toHaveLength(size);
  // One more turn starts the next execution.
  expect(rolled.mostTurns).toBeLessThanOrEqual(AWS.maxTurns + 1);
  expect(rolled.largestPayload).toBeLessThan(512);
  return rolled;
}

it('soaks for 7 days by handing over', async () => {
  const { tookMs, usage } = await roll(1, { poolSoakMs: 7 * DAY_MS });
  expect(tookMs).toBeGreaterThan(7 * DAY_MS);
  expect(usage.executions).toBeGreaterThan(1);
});

it('replaces 5,000 nodes with a payload that does not grow', async () => {
  await roll(5000, { maxSurge: '50%' });
});
