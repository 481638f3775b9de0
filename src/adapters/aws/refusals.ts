import type { PoolSpec } from '../../ports/cloud.ts';
import { type Amount, isZero, shareOf } from '../../rollout/model/amount.ts';
import { HOUR_MS, MINUTE_MS, type Policy, SECOND_MS } from '../../rollout/model/policy.ts';
import { type KeyRefusal, unsupported } from '../refusals.ts';

// What AWS's own rollers cannot do, as far as the config alone tells.

const LONGEST_CHECKPOINT_MS = 48 * HOUR_MS;
const EKS_NODES_AT_ONCE = 100;
const EKS_DRAIN_MS = 15 * MINUTE_MS;

function isWholePercentage(amount: Amount): boolean {
  return typeof amount === 'string' && Number.isInteger(shareOf(amount, 100)) && shareOf(amount, 100) <= 100;
}

/** The range of an instance refresh. AWS takes its two ends together, and 100 to 100 replaces one node at a time. */
export function healthyRange({ maxSurge, maxUnavailable }: Policy) {
  return {
    MinHealthyPercentage: 100 - shareOf(maxUnavailable, 100),
    MaxHealthyPercentage: 100 + (typeof maxSurge === 'string' ? shareOf(maxSurge, 100) : 0),
  };
}

function surgeLimit(policy: Policy): string | false {
  const { maxSurge, maxUnavailable } = policy;
  if (isZero(maxSurge) || (maxSurge === 1 && isZero(maxUnavailable))) return false;
  if (!isWholePercentage(maxSurge))
    return 'an instance refresh takes a whole percentage up to 100%. The only counts are 0, and 1 with maxUnavailable: 0.';
  const { MinHealthyPercentage: least, MaxHealthyPercentage: most } = healthyRange(policy);
  return most - least > 100 ? 'an instance refresh allows 100% for maxSurge and maxUnavailable together.' : false;
}

function checkpointLimit({ checkpoints }: Policy): string | false {
  if (checkpoints.some(({ approve }) => approve)) return 'an instance refresh cannot wait for an approval.';
  const shares = checkpoints.map(({ at }) => (isWholePercentage(at) ? shareOf(at, 100) : Number.NaN));
  if (!shares.every((share, index) => share > (shares[index - 1] ?? 0) && share < 100))
    return 'an instance refresh takes ascending whole percentages from 1% to 99%, and no counts.';
  const [soakMs = 0, other] = new Set(checkpoints.map((checkpoint) => checkpoint.soakMs));
  if (other !== undefined) return 'an instance refresh has one soak for all its checkpoints.';
  if (soakMs % SECOND_MS === 0 && soakMs <= LONGEST_CHECKPOINT_MS) return false;
  return 'an instance refresh waits at a checkpoint for whole seconds, and at most 48h.';
}

/** For an Auto Scaling group with `mode: supervise`. */
export function refreshRefusals(spec: PoolSpec): KeyRefusal[] {
  if (spec.mode !== 'supervise') return [];
  const { policy } = spec;
  const { maxUnavailable } = policy;
  return unsupported(spec, {
    strategy: policy.strategy !== 'surge' && 'an instance refresh has only the surge strategy.',
    maxSurge: surgeLimit(policy),
    maxUnavailable:
      isZero(maxUnavailable) || isWholePercentage(maxUnavailable)
        ? false
        : 'an instance refresh takes a whole percentage up to 100%, and no count but 0.',
    batchSize: 'an instance refresh sizes its batches by maxSurge and maxUnavailable.',
    batchSoak: policy.batchSoakMs % SECOND_MS !== 0 && 'an instance refresh takes whole seconds.',
    checkpoints: checkpointLimit(policy),
    maxUnhealthy: 'an instance refresh goes by maxUnavailable alone.',
    maxNodeAge: "an instance refresh is begun only for a change. The group's own setting is MaxInstanceLifetime.",
    repair: 'Auto Scaling repairs by its own health checks: give it a target group on the health port.',
    'drain.*': 'an instance refresh drains nothing.',
  });
}

export function nodeGroupRefusals(spec: PoolSpec): KeyRefusal[] {
  const { strategy, maxSurge, maxUnavailable, drain } = spec.policy;
  const whole =
    typeof maxUnavailable === 'number' ? maxUnavailable <= EKS_NODES_AT_ONCE : isWholePercentage(maxUnavailable);
  return unsupported(spec, {
    strategy: strategy !== 'surge' && 'EKS has only the surge strategy.',
    maxSurge: isZero(maxSurge)
      ? false
      : 'EKS chooses its own surge, up to the larger of twice the zones and maxUnavailable. It takes only 0, for none.',
    maxUnavailable:
      whole && !isZero(maxUnavailable) ? false : 'EKS takes a count from 1 to 100, or a whole percentage from 1%.',
    batchSize: 'EKS sizes its batches by maxUnavailable.',
    batchSoak: 'EKS does not wait between nodes.',
    checkpoints: 'EKS cannot stop an update at a share of the pool.',
    maxUnhealthy: 'EKS does not hold an update for unhealthy nodes.',
    maxNodeAge: 'EKS replaces nodes only for a change.',
    repair: "EKS's own node repair goes by the Node's conditions, and cannot be given a port.",
    'drain.timeout': drain.timeoutMs !== EKS_DRAIN_MS && 'EKS always gives a drain 15m.',
    'drain.onTimeout': drain.onTimeout === 'skip' && 'EKS can only fail the update (pause) or force it.',
    'drain.*': 'EKS drains by its own rules.',
  });
}

export function karpenterRefusals(spec: PoolSpec): KeyRefusal[] {
  const { strategy, health } = spec.policy;
  return unsupported(spec, {
    strategy: strategy !== 'surge' && 'Karpenter has only the surge strategy.',
    maxUnhealthy: 'Karpenter counts the nodes that are not Ready against its own budgets.',
    maxNodeAge: "the NodePool's own setting is expireAfter.",
    repair: 'Karpenter has a node repair of its own.',
    'health.via': health.via === 'provider' && 'Karpenter has no probe of its own.',
    'drain.timeout': false,
    'drain.*': 'Karpenter drains by its own rules.',
  });
}
