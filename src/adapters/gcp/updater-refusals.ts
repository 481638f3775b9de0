import * as z from 'zod';
import type { PoolSpec } from '../../ports/cloud.ts';
import { shareOf } from '../../rollout/model/amount.ts';
import { HOUR_MS, type Policy, SECOND_MS } from '../../rollout/model/policy.ts';
import { lasting } from '../../rollout/model/wording.ts';
import { type KeyRefusal, unsupported } from '../refusals.ts';

// What an instance group's updater cannot do, as far as the config alone tells.

function* healthCheckLimits({ health }: Policy): Generator<KeyRefusal> {
  const seconds = [
    ['health.interval', health.intervalMs, 300 * SECOND_MS],
    ['health.timeout', health.timeoutMs, Math.min(health.intervalMs, 300 * SECOND_MS)],
    ['health.bootTimeout', health.bootTimeoutMs, HOUR_MS],
  ] as const;
  for (const [key, ms, most] of seconds) {
    if (ms % SECOND_MS === 0 && ms <= most) continue;
    yield { key, message: `autohealing takes whole seconds, and here at most ${lasting(most)}.` };
  }
  for (const key of ['healthyAfter', 'unhealthyAfter'] as const) {
    if (health[key] > 10) yield { key: `health.${key}`, message: "a health check's thresholds are at most 10." };
  }
}

/** For an instance group with `mode: supervise`. */
export function updaterRefusals(spec: PoolSpec): KeyRefusal[] {
  if (spec.mode !== 'supervise') return [];
  const { policy, written } = spec;
  const unbatched = "an instance group's updater has no batches: it refills each slot as soon as it is free.";
  const refusals = unsupported(spec, {
    batchSize: unbatched,
    batchSoak: unbatched,
    checkpoints: "an instance group's updater cannot stop at a share of the pool.",
    maxUnhealthy: "an instance group's updater goes by maxUnavailable alone.",
    maxNodeAge: "an instance group's updater replaces nodes only for a change.",
    'drain.*': "an instance group's updater drains nothing.",
    'repair.gracePeriod': 'autohealing recreates a node after health.unhealthyAfter failed probes, with no grace.',
    'repair.maxAtOnce': 'autohealing has no limit that can be set.',
  });
  if (policy.strategy === 'blue-green') {
    refusals.push({ key: 'strategy', message: "an instance group's updater has only the surge strategy." });
  }
  const regional = z.object({ instanceGroup: z.string().includes('/regions/') }).safeParse(spec.address).success;
  for (const key of (['maxSurge', 'maxUnavailable'] as const).filter((one) => written.includes(one))) {
    if (!Number.isInteger(shareOf(policy[key], 100))) {
      refusals.push({ key, message: "an instance group's updater takes only whole percentages." });
    } else if (regional && policy[key] === 1) {
      refusals.push({ key, message: 'on a regional group it must be 0, or at least the number of its zones.' });
    }
  }
  return policy.repair ? [...refusals, ...healthCheckLimits(policy)] : refusals;
}
