import type { Failure } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { lasting, SECOND_MS } from '../../rollout/index.ts';

/** So work goes on soon after an outage has ended. */
const LONGEST_WAIT_MS = 10 * SECOND_MS;
/**
 * A step makes several calls. If a rate limit gives back one call every 10 s, each try would spend it on the first and
 * fail on the second. So throttling that lasts gets a longer wait.
 */
const THROTTLED = { afterSetbacks: 12, waitMs: 30 * SECOND_MS };
/** Steps that fail in a row before the rollout halts: a quarter of an hour, or more. */
export const MOST_SETBACKS = 100;

/** Logs a passing failure, and gives the wait after this many in a row: 1 s, 2 s, 4 s and so on, up to a limit above. */
export function backOff(site: Site, failure: Failure, setbacks: number): number {
  const now = site.clock.now();
  const isRationed = failure.kind === 'throttled' && setbacks > THROTTLED.afterSetbacks;
  const baseMs = isRationed ? THROTTLED.waitMs : Math.min(LONGEST_WAIT_MS, SECOND_MS * 2 ** (setbacks - 1));
  // The clock's last digits are jitter enough to part the runners of a fleet.
  const waitMs = Math.max(failure.retryAfterMs ?? 0, Math.round(baseMs * (1 - (now % 250) / 1000)));
  const text = `${failure.message} Trying again in ${lasting(waitMs)}.`;
  site.log({ level: 'warn', at: now, pool: site.name, kind: 'retry', text });
  return waitMs;
}
