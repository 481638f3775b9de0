import { expect, it } from 'vitest';
import { afterColdStart } from '../../../functions/gcp/cold-start.ts';

/** A function whose way into the VPC opens at `upAt`. The node `dead` never answers. */
function young(upAt) {
  let now = 0;
  const clock = {
    now: () => now,
    async sleep(ms) {
      now += ms;
    },
  };
  const probe = afterColdStart(async (node) => ({ kind: now < upAt || node === 'dead' ? 'silent' : 'pass' }), clock);
  return async (node) => [(await probe(node)).kind, now];
}

it('waits for the network, and then takes silence at its word', async () => {
  const ask = young(70_000);
  expect([await ask('sound'), await ask('dead')]).toEqual([
    ['pass', 70_000],
    ['silent', 70_000],
  ]);
});

it('reports a real firewall once it is no longer young', async () => {
  expect(await young(Number.POSITIVE_INFINITY)('sound')).toEqual(['silent', 92_000]);
});
