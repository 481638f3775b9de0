import type { Clock } from '../../src/ports/clock.ts';
import type { HealthProbe } from '../../src/ports/health.ts';

/** Cloud Run's guide says a minute or more. */
const NETWORK_UP_MS = 90_000;
const PAUSE_MS = 2000;

/**
 * A new instance of a function gets its way into the VPC some time after it starts, and until then every node is
 * silent. So in its first 90 s it asks a silent node again, until any node has answered.
 */
export function afterColdStart(probe: HealthProbe, clock: Pick<Clock, 'now' | 'sleep'>): HealthProbe {
  const startedAt = clock.now();
  let isConnected = false;
  return async (target, health) => {
    for (;;) {
      const isFinal = isConnected || clock.now() - startedAt > NETWORK_UP_MS;
      const result = await probe(target, health);
      if (result.kind !== 'silent' && result.kind !== 'unmeasured') isConnected = true;
      if (result.kind !== 'silent' || isFinal) return result;
      await clock.sleep(PAUSE_MS);
    }
  };
}
