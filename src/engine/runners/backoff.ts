import type { Failure } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { lasting, SECOND_MS } from '../../rollout/index.ts';

/** So work goes on soon after an outage has ended. */
const LONGEST_WAIT_MS = 10 * SECOND_MS;
/** A step makes several calls. Under a tight rate limit, its first would use up all that 10 s have saved, time after time. */
const THROTTLED = { afterSetbacks: 12, waitMs: 30 * SECOND_MS };
/** Steps that fail in a row before the rollout halts: a quarter of an hour, or more. */
export const MOST_SETBACKS = 100;

/** Logs a passing failure, and gives the wait after this many in a row: 1 s, 2 s, 4 s, up to 10 s. */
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
