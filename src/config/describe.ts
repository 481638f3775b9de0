import { type Amount, isZero, shareOf } from '../rollout/model/amount.ts';
import { mapValues } from '../rollout/model/by-id.ts';
import type { CheckSpec, HookSpec, Policy } from '../rollout/model/policy.ts';
import { writeDuration } from './duration.ts';

function batchSizeOf({ batchSize, strategy, maxSurge, maxUnavailable }: Policy): Amount | undefined {
  if (batchSize !== undefined) return batchSize;
  if (strategy === 'blue-green') return 1;
  if (isZero(maxUnavailable)) return maxSurge;
  if (isZero(maxSurge)) return maxUnavailable;
  // A count and a percentage have no sum until the pool's size is known.
  if (typeof maxSurge !== typeof maxUnavailable) return undefined;
  const sum = Number((shareOf(maxSurge, 100) + shareOf(maxUnavailable, 100)).toFixed(6));
  return typeof maxSurge === 'number' ? sum : `${Math.min(100, sum)}%`;
}

function timed<T extends { timeoutMs: number }>({ timeoutMs, ...rest }: T) {
  return { ...rest, timeout: writeDuration(timeoutMs) };
}

function describeHook(spec: HookSpec) {
  const what =
    spec.kind === 'webhook' ? { webhook: { url: spec.url, tokenEnv: spec.tokenEnv } } : { command: spec.command };
  return timed({ ...what, timeoutMs: spec.timeoutMs });
}

function describeCheck({ kind, ...check }: CheckSpec) {
  if (!('compare' in check) || !check.compare) return { [kind]: check };
  const { tolerance, warmUpMs, ...rest } = check.compare;
  return {
    [kind]: {
      ...check,
      compare: { ...rest, tolerance: `${Number((100 * tolerance).toFixed(6))}%`, warmUp: writeDuration(warmUpMs) },
    },
  };
}

/** A policy as it would be written, with every default. */
export function describePolicy(policy: Policy) {
  const { health, drain, repair, maxNodeAgeMs } = policy;
  const batchSize = batchSizeOf(policy);
  return {
    strategy: policy.strategy,
    maxSurge: policy.maxSurge,
    maxUnavailable: policy.maxUnavailable,
    ...(batchSize !== undefined && { batchSize }),
    batchSoak: writeDuration(policy.batchSoakMs),
    poolSoak: writeDuration(policy.poolSoakMs),
    checkpoints: policy.checkpoints.map(({ at, soakMs, approve }) => ({
      at,
      ...(soakMs > 0 && { soak: writeDuration(soakMs) }),
      ...(approve && { approve }),
    })),
    maxUnhealthy: policy.maxUnhealthy,
    maxUnhealthyUpgraded: policy.maxUnhealthyUpgraded,
    onFailure: policy.onFailure,
    automatic: policy.automatic,
    debounce: writeDuration(policy.debounceMs),
    ...(maxNodeAgeMs !== undefined && { maxNodeAge: writeDuration(maxNodeAgeMs) }),
    ...(policy.keepFailedMs !== undefined && { keepFailed: writeDuration(policy.keepFailedMs) }),
    health: {
      port: health.port,
      path: health.path,
      via: health.via,
      interval: writeDuration(health.intervalMs),
      timeout: writeDuration(health.timeoutMs),
      healthyAfter: health.healthyAfter,
      unhealthyAfter: health.unhealthyAfter,
      bootTimeout: health.learnsBootTimeout ? 'auto' : writeDuration(health.bootTimeoutMs),
      ...(health.conditions && { conditions: health.conditions }),
      ...(health.smokeTest && { smokeTest: timed(health.smokeTest) }),
    },
    drain: {
      timeout: writeDuration(drain.timeoutMs),
      onTimeout: drain.onTimeout,
      singleReplica: drain.singleReplica,
      barePods: drain.barePods,
      emptyDir: drain.emptyDir,
      localVolumes: drain.localVolumes ?? 'wait',
      balancerDelay: writeDuration(drain.balancerDelayMs),
    },
    checks: policy.checks.map(describeCheck),
    ...(policy.hooks && { hooks: mapValues(policy.hooks, (list) => list.map(describeHook)) }),
    ...(repair && { repair: { gracePeriod: writeDuration(repair.gracePeriodMs), maxAtOnce: repair.maxAtOnce } }),
  };
}

export interface Description {
  readonly pools: Readonly<Record<string, ReturnType<typeof describePolicy>>>;
}

/** What `validate --json` prints. */
export function describeConfig(config: { readonly pools: readonly { name: string; policy: Policy }[] }): Description {
  return { pools: Object.fromEntries(config.pools.map(({ name, policy }) => [name, describePolicy(policy)])) };
}
