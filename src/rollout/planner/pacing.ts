import type { Observation } from '../model/observation.ts';
import { MINUTE_MS, SECOND_MS } from '../model/policy.ts';
import type { Proposal } from '../state/effects.ts';
import type { Rollout } from '../state/record.ts';

// How soon the next step comes.

export const QUICKEST_POLL_MS = SECOND_MS / 2;
const HOT_POLL_MS = 2 * SECOND_MS;
const SLOWEST_POLL_MS = MINUTE_MS;
const LARGE_POOL_NODES = 500;
const REST_MS_A_NODE = 1;

/** Each step lists every Node, so a large pool's steps keep apart. */
function restMsAt(size: number): number {
  return size > LARGE_POOL_NODES ? size * REST_MS_A_NODE : 0;
}

/** Polls quickly while nodes are in flight, and less and less often as a quiet wait goes on. */
export function pace(rollout: Rollout, hot: boolean, quietSince: number | undefined, out: Proposal): void {
  const { intervalMs } = rollout.policy.health;
  if (hot) out.wake(Math.min(intervalMs, Math.max(HOT_POLL_MS, restMsAt(rollout.ledger.desired))));
  else out.wake(Math.max(intervalMs, Math.min(SLOWEST_POLL_MS, (out.now - (quietSince ?? out.now)) / 10)));
}

/** Lengthens a wait until the pool may be read again, unless a drain has use for a look at the cluster alone. */
export function withinReadRate(
  waitMs: number,
  rollout: Rollout | undefined,
  { at, pool }: Observation,
  now: number,
): number {
  const restMs = restMsAt(pool.desired);
  if (waitMs === 0) return rollout ? restMs : 0;
  const readableInMs = at + pool.traits.readEveryMs - now;
  const draining = Object.values(rollout?.drains ?? {}).some(({ drainedAt }) => drainedAt === undefined);
  return Math.max(waitMs, restMs, draining ? Math.min(QUICKEST_POLL_MS, readableInMs) : readableInMs);
}
