import { expect, it } from 'vitest';
import { claimNetwork } from './network.ts';

it('passes over a network that is claimed already', async () => {
  const taken = await claimNetwork();
  const free = [97, taken[1]];
  const picks = [taken, free];
  expect(await claimNetwork(() => picks.shift())).toEqual(free);
});
