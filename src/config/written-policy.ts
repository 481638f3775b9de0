import { type Amount, isZero, shareOf } from '../rollout/model/amount.ts';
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
  MAX_SOAK_MS,
  type Policy,
  type SmokeTestSpec,
} from '../rollout/model/policy.ts';
import type { Problem } from './problem.ts';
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

function* checkpointProblems({ checkpoints }: Policy): Generator<Problem> {
  // A count and a percentage compare only at a known size, so each is held to the last of its own sort.
  const last = new Map<string, Amount>();
  for (const [index, { at, soakMs, approve }] of checkpoints.entries()) {
    const path = ['checkpoints', index];
    const before = last.get(typeof at);
    if (isZero(at)) yield { path, message: 'is at 0, before any node.', wayOut: 'Write at: 1 for a canary.' };
    else if (last.get('string') === '100%' || (before !== undefined && shareOf(at, 100) <= shareOf(before, 100))) {
      const message = `is out of order: ${at} comes after ${last.get('string') === '100%' ? '100%' : before}.`;
      yield { path, message, wayOut: 'List checkpoints from the smallest to the largest.' };
    }
    if (soakMs === 0 && !approve) yield { path, message: 'does nothing.', wayOut: 'Give it a soak, or approve: true.' };
    last.set(typeof at, at);
  }
}

function* checkProblems({ checks = [] }: WrittenPolicy): Generator<Problem> {
  for (const [index, check] of checks.entries()) {
    const path = ['checks', index];
    if (Object.keys(check).length !== 1) {
      yield { path, message: 'must be exactly one check.', wayOut: 'Write one of prometheus, cloudwatch, webhook.' };
    }
    if (!check.prometheus) continue;
    const { min, max, compare } = check.prometheus;
    const hasBounds = min !== undefined || max !== undefined;
    if (!hasBounds && !compare) yield { path, message: 'can never fail.', wayOut: 'Give min or max, or compare.' };
    if (hasBounds && compare)
      yield { path, message: 'has both bounds and compare.', wayOut: 'Write them as two checks.' };
    if (compare?.worse === 'lower' && (compare.tolerance ?? 0) >= 1)
      yield { path, message: 'can never fail: nothing is over 100% lower.', wayOut: 'Lower its tolerance.' };
    if (min !== undefined && max !== undefined && min > max) {
      yield { path, message: `can never pass: min ${min} is above max ${max}.`, wayOut: 'Swap them.' };
    }
  }
}

function* applicationProblems({ hooks = {}, health }: WrittenPolicy): Generator<Problem> {
  for (const [point, list] of Object.entries(hooks)) {
    for (const [index, { webhook, command }] of list.entries()) {
      if (!webhook === !command)
        yield {
          path: ['hooks', point, index],
          message: 'must be exactly one hook.',
          wayOut: 'Write webhook or command.',
        };
      else if (command?.[0] === '')
        yield { path: ['hooks', point, index], message: 'names no program.', wayOut: 'Write it as [./hand-over.sh].' };
    }
  }
  if (health?.conditions?.includes('Ready'))
    yield {
      path: ['health', 'conditions'],
      message: 'has Ready, which is no fault.',
      wayOut: 'Name conditions that are True on a bad Node.',
    };
}

/** What contradicts itself in a policy, whatever the pool. */
export function* contradictions(written: WrittenPolicy): Generator<Problem> {
  const policy = policyOf(written);
  if (isZero(policy.maxSurge) && isZero(policy.maxUnavailable)) {
    const message = 'maxSurge and maxUnavailable are both 0, so no node could ever be replaced.';
    yield { path: ['maxSurge'], message, wayOut: 'Raise one of them to at least 1.' };
  }
  if (policy.strategy === 'surge' && policy.batchSize === 0) {
    yield { path: ['batchSize'], message: 'is 0, which only blue-green allows.', wayOut: 'Raise it, or leave it out.' };
  }
  const soaks = [
    { path: ['batchSoak'], ms: policy.batchSoakMs },
    { path: ['poolSoak'], ms: policy.poolSoakMs },
    ...policy.checkpoints.map(({ soakMs }, index) => ({ path: ['checkpoints', index, 'soak'], ms: soakMs })),
  ];
  for (const { path, ms } of soaks) {
    if (ms > MAX_SOAK_MS) yield { path, message: 'is over the limit of 7 days.', wayOut: 'Write 7d or less.' };
  }
  if (policy.drain.balancerDelayMs >= policy.drain.timeoutMs) {
    const message = 'is not below drain.timeout, so every drain would time out.';
    yield { path: ['drain', 'balancerDelay'], message, wayOut: 'Shorten it, or raise drain.timeout.' };
  }
  yield* checkpointProblems(policy);
  yield* checkProblems(written);
  yield* applicationProblems(written);
}
