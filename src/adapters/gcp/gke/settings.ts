import type { Difference } from '../../../ports/pool.ts';
import { type Amount, isZero, shareOf } from '../../../rollout/model/amount.ts';
import { MAX_SOAK_MS, type Policy, SECOND_MS } from '../../../rollout/model/policy.ts';
import type { UpgradeSettings } from './cluster.ts';
import { totalSoakMs } from './refusals.ts';

// A policy as GKE's `upgradeSettings`. They are replaced whole, so a key that is not written keeps what GKE has.

const DEFAULTS: UpgradeSettings = { strategy: 'SURGE', maxSurge: 1 };

const duration = (ms: number): string => `${ms / SECOND_MS}s`;
const msOf = (text: string | undefined): number => Number.parseFloat(text ?? '0') * SECOND_MS;

/** The API refuses a `batchPercentage` of 0, so `batchSize: 0%`, which skips the drain, is sent as a count. */
function batchFor(amount: Amount) {
  if (typeof amount === 'number' || isZero(amount)) return { batchNodeCount: shareOf(amount, 0) };
  return { batchPercentage: shareOf(amount, 1) };
}

/** Undefined if the policy says nothing that GKE has a setting for. */
export function settingsFor(
  policy: Policy,
  written: readonly string[],
  given: UpgradeSettings | undefined,
): UpgradeSettings | undefined {
  const has = (key: string): boolean => written.includes(key);
  const present = given ?? DEFAULTS;
  if (policy.strategy === 'surge') {
    if (!['strategy', 'maxSurge', 'maxUnavailable'].some(has)) return undefined;
    const kept = present.maxSurge || present.maxUnavailable ? present : DEFAULTS;
    const maxUnavailable = has('maxUnavailable') ? shareOf(policy.maxUnavailable, 0) : (kept.maxUnavailable ?? 0);
    const maxSurge = has('maxSurge') ? shareOf(policy.maxSurge, 0) : kept.maxSurge || Number(maxUnavailable === 0);
    return { strategy: 'SURGE', maxSurge, maxUnavailable };
  }
  const {
    standardRolloutPolicy: batches,
    autoscaledRolloutPolicy,
    nodePoolSoakDuration,
  } = present.blueGreenSettings ?? {};
  if (autoscaledRolloutPolicy !== undefined && !has('batchSize') && !has('batchSoak'))
    return { strategy: 'BLUE_GREEN', blueGreenSettings: { autoscaledRolloutPolicy } };
  const soak = has('poolSoak') ? duration(policy.poolSoakMs) : (nodePoolSoakDuration ?? duration(policy.poolSoakMs));

  const keptBatch = batches?.batchPercentage
    ? { batchPercentage: batches.batchPercentage }
    : { batchNodeCount: batches?.batchNodeCount ?? 1 };
  const standardRolloutPolicy = {
    ...(policy.batchSize === undefined ? keptBatch : batchFor(policy.batchSize)),
    batchSoakDuration: duration(has('batchSoak') ? policy.batchSoakMs : msOf(batches?.batchSoakDuration)),
  };
  return { strategy: 'BLUE_GREEN', blueGreenSettings: { standardRolloutPolicy, nodePoolSoakDuration: soak } };
}

/** Such an upgrade has no batches, no soak and no rollback. */
export function isAutoscaled(settings: UpgradeSettings | undefined): boolean {
  return settings?.strategy === 'BLUE_GREEN' && settings.blueGreenSettings?.autoscaledRolloutPolicy !== undefined;
}

function batchOf({ blueGreenSettings }: UpgradeSettings): Amount {
  const { batchPercentage, batchNodeCount = 1 } = blueGreenSettings?.standardRolloutPolicy ?? {};
  // GKE keeps the fraction in 32 bits.
  return batchPercentage ? `${Math.round(batchPercentage * 1e6) / 1e4}%` : batchNodeCount;
}

/** The settings that are in use, spelled one way. */
function flatten(settings: UpgradeSettings): Record<string, string> {
  const { strategy = 'SURGE', maxSurge = 0, maxUnavailable = 0, blueGreenSettings } = settings;
  if (strategy !== 'BLUE_GREEN') return { strategy, maxSurge: `${maxSurge}`, maxUnavailable: `${maxUnavailable}` };
  if (isAutoscaled(settings)) return { strategy, batch: 'autoscaled' };
  return {
    strategy,
    batch: `${batchOf(settings)}`,
    batchSoakDuration: duration(msOf(blueGreenSettings?.standardRolloutPolicy?.batchSoakDuration)),
    nodePoolSoakDuration: duration(msOf(blueGreenSettings?.nodePoolSoakDuration ?? '3600s')),
  };
}

export function differencesOf(
  owner: string,
  present: UpgradeSettings | undefined,
  wanted: UpgradeSettings,
): Difference[] {
  const before = flatten(present ?? DEFAULTS);
  return Object.entries(flatten(wanted)).flatMap(([key, shouldBe]) =>
    before[key] === shouldBe ? [] : [{ setting: `${owner} ${key}`, is: before[key] ?? 'none', shouldBe }],
  );
}

/** Why GKE would refuse these settings for a node pool of this size. */
export function overlongSoak(name: string, settings: UpgradeSettings | undefined, size: number): string | undefined {
  const blueGreen = settings?.blueGreenSettings;
  if (!settings || !blueGreen) return undefined;
  const batchSoakMs = msOf(blueGreen.standardRolloutPolicy?.batchSoakDuration);
  const total = totalSoakMs(batchOf(settings), batchSoakMs, msOf(blueGreen.nodePoolSoakDuration), size);
  if (total <= MAX_SOAK_MS) return undefined;
  return `With the ${size} nodes of ${name}, all soaks come to ${duration(total)}, and GKE allows 604800s. Shorten batchSoak or poolSoak, or raise batchSize.`;
}
