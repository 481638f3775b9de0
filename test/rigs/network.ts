import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

const CLAIM_PORT = 10156;

/** For machines that serve no port. It is never claimed, so no other test's server answers for them. */
export const SILENT_NETWORK = [98, 0];

const anyNetwork = () => [randomInt(100, 250), 4 * randomInt(64)];

/**
 * `[second, third]` of a `127.second.third.0/22` that nobody else has, so that parallel tests do not meet on port 10256.
 * The claim is a listening socket: the kernel grants it once, and takes it back when this process ends.
 */
export async function claimNetwork(pick = anyNetwork) {
  for (;;) {
    const [second, third] = pick();
    try {
      await once(createServer().listen(CLAIM_PORT, `127.${second}.${third}.1`).unref(), 'listening');
      return [second, third];
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}

export const addressIn = ([second, third], number) =>
  `127.${second}.${third + Math.floor(number / 250)}.${(number % 250) + 1}`;
