import type { PoolSpec } from '../../../ports/cloud.ts';
import { type Amount, isZero, shareOf } from '../../../rollout/model/amount.ts';
import { MAX_SOAK_MS, SECOND_MS } from '../../../rollout/model/policy.ts';
import { type KeyRefusal, unsupported } from '../../refusals.ts';

// What GKE cannot do, as far as the config alone tells.

const GKE_NODES_AT_ONCE = 100;

/** All the soaks of a blue-green upgrade of this many nodes, which GKE holds to 7 days together. A share rounds down. */
export function totalSoakMs(batch: Amount, batchSoakMs: number, poolSoakMs: number, size: number): number {
  const batches = isZero(batch) ? 0 : Math.ceil(size / Math.max(1, Math.floor(shareOf(batch, size))));
  return batches * batchSoakMs + poolSoakMs;
}

export function gkeRefusals(spec: PoolSpec): KeyRefusal[] {
  const { policy } = spec;
  const otherStrategy =
    policy.strategy === 'surge'
      ? { keys: ['batchSize', 'batchSoak'], reason: 'GKE has batches only with strategy: blue-green.' }
      : { keys: ['maxSurge', 'maxUnavailable'], reason: "GKE's blue-green upgrade always makes a whole second pool." };
  const refusals = unsupported(spec, {
    ...Object.fromEntries(otherStrategy.keys.map((key) => [key, otherStrategy.reason])),
    checkpoints: 'GKE cannot stop an upgrade at a share of the pool.',
    maxUnhealthy: 'GKE does not hold an upgrade for unhealthy nodes.',
    maxNodeAge: 'GKE replaces nodes only for a change.',
    repair: "GKE's own auto-repair goes by the Node's conditions, and cannot be given a port or a limit.",
    'drain.*': 'GKE drains by its own rules: it honours budgets for an hour, and then forces.',
  });
  const { maxSurge, maxUnavailable, batchSize = 1 } = policy;
  if (policy.strategy === 'blue-green') {
    // A count gives one batch at the least. The pool's size decides the rest, at `apply`.
    const size = typeof batchSize === 'number' ? 1 : 100;
    const total = totalSoakMs(batchSize, policy.batchSoakMs, policy.poolSoakMs, size);
    const message = `all batch soaks and the pool soak come to ${total / SECOND_MS}s, and GKE allows 604800s.`;
    return total > MAX_SOAK_MS ? [...refusals, { key: 'batchSoak', message }] : refusals;
  }
  for (const key of ['maxSurge', 'maxUnavailable'] as const) {
    if (typeof policy[key] === 'string') refusals.push({ key, message: 'GKE takes a count, not a percentage.' });
  }
  if (typeof maxSurge === 'number' && typeof maxUnavailable === 'number') {
    const message = `GKE upgrades at most ${GKE_NODES_AT_ONCE} nodes at once, surge and unavailable together.`;
    const key = maxSurge >= maxUnavailable ? 'maxSurge' : 'maxUnavailable';
    if (maxSurge + maxUnavailable > GKE_NODES_AT_ONCE) refusals.push({ key, message });
  }
  return refusals;
}
