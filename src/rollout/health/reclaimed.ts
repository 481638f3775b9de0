import type { ById } from '../model/by-id.ts';
import { MINUTE_MS } from '../model/policy.ts';
import type { PoolView } from '../model/pool.ts';
import type { Rollout } from '../state/rollout.ts';
import { OPEN, type Verdict } from './verdict.ts';

// We learn that the cloud took a failing machine before its group does. Until then the group counts it, so it launches
// no other, and would scale in a sound one if we lifted our protection.

/** Auto Scaling notices within about two minutes. A machine that is listed for longer is held by a lifecycle hook. */
const NOTICED_WITHIN_MS = 3 * MINUTE_MS;

/** The failing machines that someone else has taken away and the pool still lists, each with when we learnt of it. */
export function reclaimedAfter({ health, work }: Rollout, pool: PoolView, now: number): ById<number> {
  const reclaimed: Record<string, number> = {};
  for (const { id, state } of pool.nodes) {
    const isNews = state === 'leaving' && id in health.nodes;
    const since = health.reclaimed?.[id] ?? (isNews ? now : undefined);
    if (since !== undefined && !(id in work.ledger.removed)) reclaimed[id] = since;
  }
  return reclaimed;
}

/** A rollback does not wait for the group, except to end. */
export function reclaimedVerdict({ health, lifecycle }: Rollout, now: number): Verdict {
  if (lifecycle.direction !== 'forward' && lifecycle.stage !== 'close') return OPEN;
  const [id] = Object.entries(health.reclaimed ?? {}).find(([, since]) => now - since < NOTICED_WITHIN_MS) ?? [];
  return id === undefined ? OPEN : { kind: 'suspect', text: `the pool to notice that the cloud took ${id}` };
}
