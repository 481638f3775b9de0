import type { PoolSpec } from '../../../ports/cloud.ts';
import { isZero } from '../../../rollout/model/amount.ts';
import { MINUTE_MS } from '../../../rollout/model/policy.ts';
import { type KeyRefusal, unsupported } from '../../refusals.ts';

// A policy in the words of an AKS agent pool. A key that is not written leaves AKS's setting alone.

const OWN_DRAIN = 'AKS drains by its own rules, and takes only drain.timeout.';
const LACKING: Readonly<Record<string, string>> = {
  batchSize: 'AKS has no batch size beside maxSurge or maxUnavailable.',
  checkpoints: 'AKS has no checkpoints, only the same soak after every node (batchSoak).',
  maxUnhealthy: 'AKS takes no limit on unhealthy nodes.',
  maxNodeAge: 'AKS replaces nodes only for a new version.',
  repair: 'AKS repairs its nodes itself, by their Ready condition, and takes no setting for it.',
  'drain.singleReplica': OWN_DRAIN,
  'drain.barePods': OWN_DRAIN,
  'drain.emptyDir': OWN_DRAIN,
  'drain.balancerDelay': OWN_DRAIN,
};

export function agentPoolRefusals(spec: PoolSpec): KeyRefusal[] {
  const { policy } = spec;
  const minutes = (ms: number, least: number, most: number): string | false =>
    (ms % MINUTE_MS !== 0 || ms < least * MINUTE_MS || ms > most * MINUTE_MS) &&
    `AKS takes whole minutes from ${least}m to ${most}m.`;
  const whole = (amount: string | number): string | false =>
    !/^(\d+|(\d\d?|100)%)$/.test(String(amount)) && 'AKS takes a count, or a whole percentage up to 100%.';
  const both = !isZero(policy.maxSurge) && !isZero(policy.maxUnavailable);
  return unsupported(spec, {
    ...LACKING,
    strategy: policy.strategy !== 'surge' && 'AKS upgrades by surge or in place, and has no blue-green.',
    maxSurge: whole(policy.maxSurge),
    maxUnavailable: both
      ? 'AKS either surges or upgrades in place, so this needs maxSurge: 0.'
      : whole(policy.maxUnavailable),
    batchSoak: minutes(policy.batchSoakMs, 0, 30),
    'drain.timeout': minutes(policy.drain.timeoutMs, 1, 1440),
    'drain.onTimeout':
      policy.drain.onTimeout !== 'pause' && 'AKS stops its upgrade when a drain times out, which is pause.',
  });
}

/** The fields of `upgradeSettings` that the policy speaks of. */
export function upgradeSettingsOf({ policy, written }: Pick<PoolSpec, 'policy' | 'written'>) {
  const has = (key: string): boolean => written.includes(key);
  return {
    // Both go together: one left above zero from before would make it another strategy.
    ...(has('maxSurge') && { maxSurge: String(policy.maxSurge) }),
    ...((has('maxSurge') || has('maxUnavailable')) && { maxUnavailable: String(policy.maxUnavailable) }),
    ...(has('drain.timeout') && { drainTimeoutInMinutes: policy.drain.timeoutMs / MINUTE_MS }),
    ...(has('batchSoak') && { nodeSoakDurationInMinutes: policy.batchSoakMs / MINUTE_MS }),
  };
}
