import { MINUTE_MS } from '../model/policy.ts';
import type { Revision } from '../model/pool.ts';
import type { PoolRecord } from '../state/record.ts';
import { goalOf, isTrial, type Rollout, withHealth } from '../state/rollout.ts';
import { settleMsOf } from './pod-trouble.ts';

// `bootTimeout: auto`: how long a new node may boot, going by how long the pool's nodes took before.

export const MOST_BOOTS = 50;
const LEAST_BOOTS = 3;
const LONGEST_MS = 30 * MINUTE_MS;

/** A pool of mixed types has `size`, `size (2)` and so on. */
function machineTypeOf({ facts }: Revision): string {
  return Object.entries(facts)
    .flatMap(([fact, value]) => (/^(size|instanceRequirements)\b/.test(fact) ? [value] : []))
    .join(', ');
}

/**
 * Boot times are skewed, so they are weighed by their logarithms. Boots of 80, 90 and 100 s give 2.5 times the typical
 * one, 225 s. Boots of 40, 90 and 200 s are more scattered, and give 671 s.
 */
export function timeoutAfter(bootsMs: readonly number[]): number {
  const logs = bootsMs.map((ms) => Math.log(Math.max(1, ms)));
  const mean = logs.reduce((sum, log) => sum + log, 0) / logs.length;
  const deviation = Math.sqrt(logs.reduce((sum, log) => sum + (log - mean) ** 2, 0) / (logs.length - 1));
  const ms = Math.max(2.5 * Math.exp(mean), Math.exp(mean + 2.5 * deviation), 1.25 * Math.max(...bootsMs));
  return Math.min(LONGEST_MS, Math.ceil(ms / 1000) * 1000);
}

/** Notes what the pool's past says about the machines that the rollout now launches. */
export function withLearnedBootTimeout(rollout: Rollout, { pastBoots }: PoolRecord): Rollout {
  const { policy } = rollout;
  const isAlike = policy.health.learnsBootTimeout && pastBoots?.machineType === machineTypeOf(goalOf(rollout));
  const learnedBootMs =
    isAlike && pastBoots.ms.length >= LEAST_BOOTS
      ? Math.max(2 * settleMsOf(policy), timeoutAfter(pastBoots.ms))
      : undefined;
  return learnedBootMs === rollout.health.learnedBootMs ? rollout : withHealth(rollout, { learnedBootMs });
}

/**
 * Undefined where the fixed time-out holds. A shorter one serves only to find out early that a revision never boots.
 * So it ends once a node of it has been healthy, or a person has asked for another try.
 */
export function allowedBootMs(rollout: Rollout): number | undefined {
  const { health, lifecycle, policy } = rollout;
  if (health.learnedBootMs === undefined) return undefined;
  const isUntried =
    lifecycle.direction === 'forward' && isTrial(rollout) && !health.newNodeServed && health.resumedAt === undefined;
  return isUntried ? health.learnedBootMs : Math.max(health.learnedBootMs, policy.health.bootTimeoutMs);
}

/** The pool's past boots, with those of a rollout that has ended. Another type of machine begins them afresh. */
export function pastBootsAfter({ pastBoots }: PoolRecord, rollout: Rollout): PoolRecord['pastBoots'] {
  const { bootsMs = [] } = rollout.health;
  if (bootsMs.length === 0 || rollout.lifecycle.direction === 'abort') return pastBoots;
  const machineType = machineTypeOf(goalOf(rollout));
  const earlier = pastBoots?.machineType === machineType ? pastBoots.ms : [];
  return { machineType, ms: [...earlier, ...bootsMs].slice(-MOST_BOOTS) };
}
