import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, it } from 'vitest';
import { claimNetwork, freePort } from './network.ts';

it('passes over a network that is claimed already', async () => {
  const taken = await claimNetwork();
  const free = [97, taken[1]];
  const picks = [taken, free];
  expect(await claimNetwork(() => picks.shift())).toEqual(free);
});

it('passes over a port that was given out, and one that is in use', async () => {
  const given = await freePort();
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const free = 19_999;
  const picks = [given, server.address().port, free];
  expect(await freePort(() => picks.shift())).toBe(free);
  server.close();
});
