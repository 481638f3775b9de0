import pMap from 'p-map';
import { checkPin } from '../engine/pin-check.ts';
import { Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import type { Invocation } from './invocation.ts';
import { whoIs } from './who.ts';

/** Brings the pins of these pools up to date. A check that fails does not stop the command, which may only be reading. */
export async function checkPins(sites: readonly Site[], invocation: Invocation): Promise<void> {
  const check = (site: Site): Promise<void> =>
    checkPin(site, whoIs(invocation)).catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      if (error.kind !== 'corrupt')
        invocation.terminal.error(`${site.name}: its pin could not be checked: ${error.message}`);
    });
  await pMap(sites, check, { concurrency: 16 });
}
