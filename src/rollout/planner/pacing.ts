import { MINUTE_MS, SECOND_MS } from '../model/policy.ts';
import type { PoolView } from '../model/pool.ts';
import { type Effect, wake } from '../state/effects.ts';
import type { Rollout } from '../state/rollout.ts';

// How soon the next step comes.

export const QUICKEST_POLL_MS = SECOND_MS / 2;
const BUSY_POLL_MS = 2 * SECOND_MS;
const SLOWEST_POLL_MS = MINUTE_MS;
const LARGE_POOL_NODES = 500;
const REST_MS_A_NODE = 1;

/** Each step lists every Node, so a large pool's steps keep apart. */
function restMsAt(size: number): number {
  return size > LARGE_POOL_NODES ? size * REST_MS_A_NODE : 0;
}

/** Polls quickly while nodes are in flight, and less and less often as a quiet wait goes on. */
export function pace(rollout: Rollout, busy: boolean, quietSince: number | undefined, now: number): Effect {
  const { intervalMs } = rollout.policy.health;
  if (busy) return wake(Math.min(intervalMs, Math.max(BUSY_POLL_MS, restMsAt(rollout.work.ledger.desired))));
  return wake(Math.max(intervalMs, Math.min(SLOWEST_POLL_MS, (now - (quietSince ?? now)) / 10)));
}

/** Lengthens a wait until the pool may be read again, unless a drain has use for a look at the cluster alone. */
export function withinReadRate(
  waitMs: number,
  rollout: Rollout | undefined,
  { at, pool }: { readonly at: number; readonly pool: PoolView },
  now: number,
): number {
  const restMs = restMsAt(pool.desired);
  if (waitMs === 0) return rollout ? restMs : 0;
  const readableInMs = at + pool.traits.readEveryMs - now;
  const draining = Object.values(rollout?.work.drains ?? {}).some(({ drainedAt }) => drainedAt === undefined);
  return Math.max(waitMs, restMs, draining ? Math.min(QUICKEST_POLL_MS, readableInMs) : readableInMs);
}
