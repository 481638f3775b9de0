import type { PoolSpec } from '../../ports/cloud.ts';
import { type Amount, isZero } from '../../rollout/model/amount.ts';
import { MINUTE_MS, type Policy, SECOND_MS } from '../../rollout/model/policy.ts';
import { type KeyRefusal, unsupported } from '../refusals.ts';

// A policy in the words of a scale set's Rolling mode. A key that is not written leaves Azure's setting alone.

type Written = Pick<PoolSpec, 'policy' | 'written'>;

const ROLLING = "a scale set's Rolling mode";
const LACKING: Readonly<Record<string, string>> = {
  checkpoints: `${ROLLING} has no checkpoints, only the same pause after every batch (batchSoak).`,
  maxNodeAge: `${ROLLING} replaces nodes only for a change.`,
  'drain.*': `${ROLLING} drains nothing.`,
  'repair.maxAtOnce': 'Azure repairs up to 5% of a scale set at once, and takes no other limit.',
};

function percentOf(amount: Amount | undefined): number {
  if (amount === undefined || typeof amount === 'number') return amount === 0 ? 0 : Number.NaN;
  return Number.parseFloat(amount);
}

/** The written keys that each give the size of a batch. */
function batchKeys({ policy, written }: Written) {
  const keys = ['batchSize', 'maxSurge', 'maxUnavailable'] as const;
  return keys.filter((key) => written.includes(key) && (key === 'batchSize' || !isZero(policy[key])));
}

export function rollingRefusals(pool: PoolSpec): KeyRefusal[] {
  if (pool.mode !== 'supervise') return [];
  const { policy, written } = pool;
  const refusals: KeyRefusal[] = [];
  const refuse = (key: string, when: boolean, message: string): void => {
    if (when && written.includes(key) && !refusals.some((one) => one.key === key)) refusals.push({ key, message });
  };
  const percent = (key: keyof Policy, amount: Amount | undefined, least: number): void => {
    const value = percentOf(amount);
    const fits = Number.isInteger(value) && value >= least && value <= 100;
    refuse(key, !fits, `${ROLLING} takes a whole percentage from ${least}% to 100%, and no count.`);
  };

  refuse('strategy', policy.strategy !== 'surge', `${ROLLING} has no blue-green.`);
  const both = !isZero(policy.maxSurge) && !isZero(policy.maxUnavailable);
  refuse('maxUnavailable', both, `${ROLLING} either surges or upgrades in place, so this needs maxSurge: 0.`);
  const [first = 'batchSize', ...others] = batchKeys(pool);
  for (const key of [first, ...others]) percent(key, policy[key], 5);
  for (const key of others)
    refuse(key, policy[key] !== policy[first], `${ROLLING} has one batch size, so this must equal ${first}.`);
  percent('maxUnhealthy', policy.maxUnhealthy, 5);
  percent('maxUnhealthyUpgraded', policy.maxUnhealthyUpgraded, 0);
  refuse('batchSoak', policy.batchSoakMs % SECOND_MS !== 0, `${ROLLING} pauses for whole seconds.`);
  const minutes = (policy.repair?.gracePeriodMs ?? 0) / MINUTE_MS;
  const graceFits = !policy.repair || (Number.isInteger(minutes) && minutes >= 10 && minutes <= 90);
  refuse('repair.gracePeriod', !graceFits, "Azure's automatic repair takes whole minutes from 10m to 90m.");
  return [...refusals, ...unsupported(pool, LACKING)];
}

/** The fields of `rollingUpgradePolicy` that the policy speaks of. */
export function rollingPolicyOf(pool: Written): Record<string, string | number | boolean> {
  const { policy, written } = pool;
  const has = (key: string): boolean => written.includes(key);
  const [batch] = batchKeys(pool);
  return {
    ...(batch && { maxBatchInstancePercent: percentOf(policy[batch]) }),
    ...(has('maxSurge') && { maxSurge: !isZero(policy.maxSurge) }),
    ...(has('maxUnhealthy') && { maxUnhealthyInstancePercent: percentOf(policy.maxUnhealthy) }),
    ...(has('maxUnhealthyUpgraded') && { maxUnhealthyUpgradedInstancePercent: percentOf(policy.maxUnhealthyUpgraded) }),
    ...(has('batchSoak') && { pauseTimeBetweenBatches: `PT${policy.batchSoakMs / SECOND_MS}S` }),
  };
}

export function repairPolicyOf({ policy, written }: Written): Record<string, string | boolean> {
  if (!written.includes('repair')) return {};
  const grace = written.includes('repair.gracePeriod') && policy.repair;
  return {
    enabled: policy.repair !== undefined,
    ...(grace && { gracePeriod: `PT${grace.gracePeriodMs / MINUTE_MS}M` }),
  };
}
