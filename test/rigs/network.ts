import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

const CLAIM_PORT = 10156;
const CLAIM_ADDRESS = '127.96.0.1';

/** For machines that serve no port. It is never claimed, so no other test's server answers for them. */
export const SILENT_NETWORK = [98, 0];

const anyNetwork = () => [randomInt(100, 250), 4 * randomInt(64)];
/** Below the range from which Linux gives ports to `listen(0)` and to outgoing connections. */
const anyPort = () => randomInt(20_000, 32_768);

/** A claim is a listening socket: the kernel grants it once, and takes it back when this process ends. */
async function claim(address, port) {
  const server = createServer().listen(port, address).unref();
  try {
    await once(server, 'listening');
    return server;
  } catch (error) {
    if (error.code !== 'EADDRINUSE') throw error;
  }
}

/** `[second, third]` of a `127.second.third.0/22` that nobody else has, so that parallel tests do not meet on port 10256. */
export async function claimNetwork(pick = anyNetwork) {
  for (;;) {
    const [second, third] = pick();
    if (await claim(`127.${second}.${third}.1`, CLAIM_PORT)) return [second, third];
  }
}

/** A port of 127.0.0.1 that is free, and that no other test is given. */
export async function freePort(pick = anyPort) {
  for (;;) {
    const port = pick();
    const trial = (await claim(CLAIM_ADDRESS, port)) && (await claim('127.0.0.1', port));
    if (!trial) continue;
    await once(trial.close(), 'close');
    return port;
  }
}

export const addressIn = ([second, third], number) =>
  `127.${second}.${third + Math.floor(number / 250)}.${(number % 250) + 1}`;
