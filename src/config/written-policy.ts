import {
  type CheckSpec,
  DEFAULT_BLUE_GREEN_POOL_SOAK_MS,
  DEFAULT_HOOK_TIMEOUT_MS,
  defaultCompare,
  defaultPolicy,
  defaultRepair,
  defaultSmokeTest,
  distinctlyNamed,
  type HookSpec,
  type Policy,
  type SmokeTestSpec,
} from '../rollout/model/policy.ts';
import { POLICY_KEYS, type WrittenPolicy } from './schema.ts';

/** A pool's keys over the defaults. `health`, `drain`, `hooks` and `repair` merge key by key; a list replaces a list. */
export function overlay<T extends WrittenPolicy>(defaults: WrittenPolicy, own: T): T {
  const repair = own.repair ? { ...defaults.repair, enabled: true, ...own.repair } : defaults.repair;
  return {
    ...defaults,
    ...own,
    health: { ...defaults.health, ...own.health },
    drain: { ...defaults.drain, ...own.drain },
    hooks: { ...defaults.hooks, ...own.hooks },
    repair: repair?.enabled === false ? undefined : repair,
  };
}

/** The policy keys that are present, such as `maxSurge` and `drain.timeout`. */
export function writtenKeys(written: WrittenPolicy): string[] {
  return Object.entries(written).flatMap(([key, value]) => {
    if (value === undefined || !POLICY_KEYS.includes(key)) return [];
    if (typeof value !== 'object') return [key];
    if (Array.isArray(value)) return value.length > 0 ? [key] : [];
    const inner = Object.keys(value).flatMap((name) => (name === 'enabled' ? [] : [`${key}.${name}`]));
    return key === 'repair' ? [key, ...inner] : inner;
  });
}

function checksOf(written: WrittenPolicy): CheckSpec[] {
  return (written.checks ?? []).flatMap(({ prometheus, cloudwatch, webhook }) => {
    const checks: CheckSpec[] = [];
    if (prometheus) {
      const { compare, ...rest } = prometheus;
      const { warmUp: warmUpMs = defaultCompare.warmUpMs, ...keys } = compare ?? {};
      checks.push({
        kind: 'prometheus',
        name: rest.query,
        ...rest,
        ...(compare && { compare: { ...defaultCompare, ...keys, warmUpMs } }),
      });
    }
    if (cloudwatch) checks.push({ kind: 'cloudwatch', name: cloudwatch.alarm, ...cloudwatch });
    if (webhook) checks.push({ kind: 'webhook', name: new URL(webhook.url).host, ...webhook });
    return checks;
  });
}

function hooksOf({ hooks = {} }: WrittenPolicy, folder: string): Policy['hooks'] {
  const points = Object.entries(hooks).flatMap(([point, list]) => {
    const specs = list.map(
      ({ webhook, command = [], timeout: timeoutMs = DEFAULT_HOOK_TIMEOUT_MS }): HookSpec =>
        webhook ? { kind: 'webhook', ...webhook, timeoutMs } : { kind: 'command', command, folder, timeoutMs },
    );
    return specs.length > 0 ? [[point, specs]] : [];
  });
  return points.length > 0 ? Object.fromEntries(points) : undefined;
}

function smokeTestOf({ health }: WrittenPolicy): SmokeTestSpec | undefined {
  if (!health?.smokeTest) return undefined;
  const { timeout: timeoutMs = defaultSmokeTest.timeoutMs, ...rest } = health.smokeTest;
  return { ...defaultSmokeTest, ...rest, timeoutMs };
}

/** Fills in every default. `folder` is the config's, where commands run. */
export function policyOf(written: WrittenPolicy, folder = '.'): Policy {
  const { health = {}, drain = {}, repair } = written;
  const usual = defaultPolicy;
  const strategy = written.strategy ?? usual.strategy;
  return {
    strategy,
    maxSurge: written.maxSurge ?? usual.maxSurge,
    maxUnavailable: written.maxUnavailable ?? usual.maxUnavailable,
    batchSize: written.batchSize,
    batchSoakMs: written.batchSoak ?? usual.batchSoakMs,
    poolSoakMs: written.poolSoak ?? (strategy === 'blue-green' ? DEFAULT_BLUE_GREEN_POOL_SOAK_MS : usual.poolSoakMs),
    checkpoints: (written.checkpoints ?? []).map(({ at, soak = 0, approve = false }) => ({
      at,
      soakMs: soak,
      approve,
    })),
    maxUnhealthy: written.maxUnhealthy ?? usual.maxUnhealthy,
    maxUnhealthyUpgraded: written.maxUnhealthyUpgraded ?? usual.maxUnhealthyUpgraded,
    onFailure: written.onFailure ?? usual.onFailure,
    automatic: written.automatic ?? usual.automatic,
    debounceMs: written.debounce ?? usual.debounceMs,
    keepFailedMs: written.keepFailed || undefined,
    maxNodeAgeMs: written.maxNodeAge || undefined,
    health: {
      port: health.port ?? usual.health.port,
      path: health.path ?? usual.health.path,
      via: health.via ?? usual.health.via,
      intervalMs: health.interval ?? usual.health.intervalMs,
      timeoutMs: health.timeout ?? usual.health.timeoutMs,
      healthyAfter: health.healthyAfter ?? usual.health.healthyAfter,
      unhealthyAfter: health.unhealthyAfter ?? usual.health.unhealthyAfter,
      bootTimeoutMs: typeof health.bootTimeout === 'number' ? health.bootTimeout : usual.health.bootTimeoutMs,
      learnsBootTimeout: health.bootTimeout === 'auto' || undefined,
      conditions: health.conditions,
      smokeTest: smokeTestOf(written),
    },
    drain: {
      timeoutMs: drain.timeout ?? usual.drain.timeoutMs,
      onTimeout: drain.onTimeout ?? usual.drain.onTimeout,
      singleReplica: drain.singleReplica ?? usual.drain.singleReplica,
      barePods: drain.barePods ?? usual.drain.barePods,
      emptyDir: drain.emptyDir ?? usual.drain.emptyDir,
      localVolumes: drain.localVolumes ?? usual.drain.localVolumes,
      balancerDelayMs: drain.balancerDelay ?? usual.drain.balancerDelayMs,
    },
    checks: distinctlyNamed(checksOf(written)),
    hooks: hooksOf(written, folder),
    repair: repair && {
      gracePeriodMs: repair.gracePeriod ?? defaultRepair.gracePeriodMs,
      maxAtOnce: repair.maxAtOnce ?? defaultRepair.maxAtOnce,
    },
  };
}
