import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { anyTime } from '../../src/rollout/model/schedule.ts';
import { SCALE_SET, SCALING_GROUP } from '../../src/simulator/group-view.ts';
import { GPU } from '../../src/simulator/kubelets.ts';
import { seeded } from '../../src/simulator/random.ts';
import { World } from '../../src/simulator/world.ts';

const SECOND = 1000;
const STAGED_DRAWS = 2 ** 30;
const PORT_DEFECTS = ['answers-503', 'refuses', 'hangs'];
/** The one check that fails while a machine with the defect `fails-check` runs. */
const TELLING_URL = 'http://checks/errors';

function randomChecks(random) {
  if (!random.chance(0.3)) return [];
  const urls = [TELLING_URL, 'http://checks/latency', 'http://checks/queue'].slice(0, random.int(1, 3));
  const oneName = random.chance(0.4);
  if (random.chance(0.3)) urls.reverse();
  return urls.map((url) => ({ kind: 'webhook', name: oneName ? 'checks' : url, url }));
}

/** Answers the policy's checks. Those whose URL is in `unmeasurable` cannot be measured. */
export function checksOn({ group }, unmeasurable) {
  return async ({ url }) => {
    if (unmeasurable.has(url)) return { verdict: 'unknown', detail: `${url} does not answer` };
    const fails = url === TELLING_URL && group.live().some(({ defect }) => defect === 'fails-check');
    return { verdict: fails ? 'fail' : 'pass', detail: `${url} answers ${fails ? 500 : 200}` };
  };
}

function randomPolicy(random, supervised, size) {
  // One node at a time makes a large pool's run long, and shows little that a small pool does not.
  const isWide = size > 12 && random.chance(0.9);
  const [maxSurge, maxUnavailable] = random.pick(
    isWide
      ? [
          [5, 0],
          ['25%', 0],
          ['50%', 0],
          [0, '30%'],
          [4, 3],
          ['25%', '25%'],
        ]
      : [
          [1, 0],
          [1, 0],
          [2, 0],
          [3, 0],
          ['50%', 0],
          [0, 1],
          [0, '30%'],
          [1, 1],
          ['25%', '25%'],
        ],
  );
  const blueGreen = !supervised && random.chance(0.25);
  const checkpoint = {
    at: random.pick([1, '50%']),
    soakMs: random.pick([0, 20 * SECOND]),
    approve: random.chance(0.4),
  };
  const [intervalMs, unhealthyAfter] = [random.pick([3, 5]) * SECOND, random.int(2, 3)];
  return {
    ...defaultPolicy,
    strategy: blueGreen ? 'blue-green' : 'surge',
    maxSurge,
    maxUnavailable,
    batchSize: random.pick(
      isWide
        ? [blueGreen ? '25%' : undefined, '50%', blueGreen ? 0 : 7]
        : [undefined, undefined, 2, '50%', blueGreen ? 0 : 1],
    ),
    batchSoakMs: random.chance(0.2) ? 10 * SECOND : 0,
    poolSoakMs: random.chance(blueGreen ? 0.8 : 0.15) ? random.pick([30, 30, 120]) * SECOND : 0,
    checkpoints: !supervised && random.chance(0.2) ? [checkpoint] : [],
    maxUnhealthyUpgraded: random.pick(['20%', '20%', 0, '50%']),
    onFailure: random.chance(0.15) ? 'pause' : 'rollback',
    automatic: !random.chance(0.12),
    maxNodeAgeMs: random.chance(0.1) ? 12 * 3600 * SECOND : undefined,
    checks: randomChecks(random),
    debounceMs: 2 * SECOND,
    health: {
      ...defaultPolicy.health,
      intervalMs,
      healthyAfter: random.int(1, 2),
      unhealthyAfter,
      bootTimeoutMs: 30 * SECOND,
    },
    drain: {
      ...defaultPolicy.drain,
      // A crash counts after four times `unhealthyAfter` intervals, and must do so within the drain.
      timeoutMs: 4 * unhealthyAfter * intervalMs + 30 * SECOND,
      localVolumes: random.chance(0.15) ? 'evict' : 'wait',
      onTimeout: random.pick(['pause', 'pause', 'skip', 'force']),
    },
    repair: random.chance(0.2) ? { gracePeriodMs: 30 * SECOND, maxAtOnce: 1 } : undefined,
  };
}

export function randomImage({ group, cluster, policy }, random, badShare) {
  const name = `v${group.versions.length + 1}`;
  const unfitnesses = [
    ...(cluster ? ['startup-taint', 'cordoned'] : []),
    ...(cluster?.workloads.has('train') ? ['no-gpu', 'no-gpu', 'no-gpu'] : []),
  ];
  if (!random.chance(badShare)) {
    const from = random.chance(0.25) && random.oneOf(unfitnesses);
    return from ? { name, settles: { from, afterMs: random.int(1, 8) * SECOND } } : { name };
  }
  if (policy.health.smokeTest && random.chance(0.5)) return { name, defect: 'fails-smoke-test' };
  const lateMs = random.int(5, 40 + policy.poolSoakMs / SECOND) * SECOND;
  if (policy.checks.length > 0 && random.chance(0.6))
    return { name, defect: 'fails-check', afterMs: random.chance(0.7) ? lateMs : 0 };
  const inCluster = cluster
    ? ['never-joins', 'kubelet-ahead', 'crashes-pods', 'breaks-daemon', 'no-sandbox', 'no-pull']
    : [];
  const defect = random.pick([
    ...PORT_DEFECTS,
    ...inCluster,
    ...unfitnesses,
    ...(group.balancers ? ['out-of-balancer', 'out-of-balancer'] : []),
  ]);
  return { name, defect, afterMs: PORT_DEFECTS.includes(defect) && random.chance(0.4) ? lateMs : 0 };
}

export function describeImage({ name, defect, afterMs, settles }) {
  const settling = settles ? `, ${settles.from} for ${settles.afterMs / SECOND}s` : '';
  return `image ${name} is published (${defect ?? 'good'}${afterMs ? ` after ${afterMs / SECOND}s` : ''}${settling})`;
}

function randomSize(random) {
  const draw = random.next();
  if (draw < 0.02) return 0;
  if (draw < 0.1) return random.int(13, 40);
  return draw < 0.15 ? random.int(6, 12) : random.int(1, 5);
}

/** A freeze that is on from the start, or begins in mid-rollout. */
function randomSchedule(random, now, policy) {
  if (!random.chance(policy.repair ? 0.35 : 0.04)) return anyTime;
  const from = now + random.pick([-60, -60, random.int(1, 60)]) * SECOND;
  return { ...anyTime, freezes: [{ from, to: now + random.pick([70, 400]) * SECOND }] };
}

/** The same pool as a NodePool of Karpenter's, with a policy that the config allows there. */
function asStaged({ policy, traits, ...options }, random) {
  const checkpoint = {
    at: random.pick([1, 1, '50%']),
    soakMs: random.pick([0, 20 * SECOND]),
    approve: random.chance(0.4),
  };
  return {
    ...options,
    roller: undefined,
    balancers: undefined,
    warmedMs: undefined,
    staged: { budget: random.pick([1, 2, 10]), loopMs: 2 * SECOND },
    traits: { ...traits, replaces: false, protection: 'none', rebalances: false, writeEveryMs: 0 },
    policy: {
      ...policy,
      checkpoints: random.chance(0.5) ? [checkpoint] : [],
      maxNodeAgeMs: undefined,
      repair: undefined,
      drain: { ...defaultPolicy.drain, timeoutMs: policy.drain.timeoutMs },
    },
  };
}

/** A random pool and policy. Times are short, so that one run is a few dozen steps. */
export function randomWorld(clock, random, seed, withExtras) {
  const supervised = random.chance(0.1);
  const size = randomSize(random);
  const zones = random.pick([['a'], ['a', 'b'], ['a', 'b', 'c']]);
  const policy = randomPolicy(random, supervised, size);
  const traits = random.chance(0.7)
    ? { ...SCALING_GROUP, readEveryMs: 3 * SECOND }
    : { ...SCALE_SET, writeEveryMs: 6 * SECOND };
  const options = {
    seed,
    size,
    maximum: size + random.pick([0, 0, 6]),
    minimum: random.pick([0, 0, traits.replaces ? size : 0]),
    zones,
    firstZones: random.chance(0.2) ? Array.from({ length: size }, () => random.pick(['a', ...zones])) : undefined,
    traits: supervised ? { ...traits, rebalances: false } : traits,
    scaleIn: traits.replaces ? 'oldest' : 'newest',
    policy,
    schedule: randomSchedule(random, clock.now(), policy),
    bootMs: () => random.int(3, 12) * SECOND,
    warmedMs: random.chance(0.1) ? () => random.pick([0, 1200, 1200]) * SECOND : undefined,
    balancers: random.chance(0.2) ? { names: ['web'], afterMs: random.int(1, 12) * SECOND } : undefined,
    terminateMs: random.pick([0, 4 * SECOND]),
    kubernetes: random.chance(0.85) && {
      startMs: SECOND,
      offers: { [GPU]: 2 },
      stopMs: () => random.int(0, 3) * SECOND,
    },
    roller: supervised ? { cancels: random.chance(0.7), soakMs: random.pick([0, 20 * SECOND]) } : undefined,
  };
  const own = seeded(seed + STAGED_DRAWS);
  const isStaged = withExtras && options.kubernetes && policy.strategy === 'surge' && own.chance(0.12);
  return new World(clock, isStaged ? asStaged(options, own) : options);
}
