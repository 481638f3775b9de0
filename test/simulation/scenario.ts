import { defaultPolicy } from '../../src/rollout/model/policy.ts';
import { SCALE_SET, SCALING_GROUP } from '../../src/simulator/group-view.ts';
import { World } from '../../src/simulator/world.ts';

const SECOND = 1000;
export const PORT_DEFECTS = ['answers-503', 'refuses', 'hangs'];

function randomPolicy(random, supervised) {
  const [maxSurge, maxUnavailable] = random.pick([
    [1, 0],
    [1, 0],
    [2, 0],
    [3, 0],
    ['50%', 0],
    [0, 1],
    [0, '30%'],
    [1, 1],
    ['25%', '25%'],
  ]);
  const blueGreen = !supervised && random.chance(0.25);
  const checkpoint = {
    at: random.pick([1, '50%']),
    soakMs: random.pick([0, 20 * SECOND]),
    approve: random.chance(0.4),
  };
  return {
    ...defaultPolicy,
    strategy: blueGreen ? 'blue-green' : 'surge',
    maxSurge,
    maxUnavailable,
    batchSize: random.pick([undefined, undefined, 2, '50%', blueGreen ? 0 : 1]),
    batchSoakMs: random.chance(0.2) ? 10 * SECOND : 0,
    poolSoakMs: random.chance(blueGreen ? 0.8 : 0.15) ? 30 * SECOND : 0,
    checkpoints: !supervised && random.chance(0.2) ? [checkpoint] : [],
    maxUnhealthyUpgraded: random.pick(['20%', '20%', 0, '50%']),
    onFailure: random.chance(0.15) ? 'pause' : 'rollback',
    debounceMs: 2 * SECOND,
    health: {
      ...defaultPolicy.health,
      intervalMs: random.pick([3, 5]) * SECOND,
      healthyAfter: random.int(1, 2),
      unhealthyAfter: random.int(2, 3),
      bootTimeoutMs: 30 * SECOND,
    },
    drain: {
      ...defaultPolicy.drain,
      timeoutMs: 45 * SECOND,
      onTimeout: random.pick(['pause', 'pause', 'skip', 'force']),
    },
    repair: random.chance(0.15) ? { gracePeriodMs: 30 * SECOND, maxAtOnce: 1 } : undefined,
  };
}

export function randomImage(random, name, badShare, withCluster) {
  if (!random.chance(badShare)) return { name };
  const inCluster = withCluster ? ['never-joins', 'kubelet-ahead', 'crashes-pods', 'breaks-daemon'] : [];
  const defect = random.pick([...PORT_DEFECTS, ...inCluster]);
  return {
    name,
    defect,
    afterMs: PORT_DEFECTS.includes(defect) && random.chance(0.4) ? random.int(5, 40) * SECOND : 0,
  };
}

/** A random pool, policy and workload. Times are short, so that one run is a few dozen steps. */
export function randomWorld(clock, random, seed) {
  const supervised = random.chance(0.1);
  const size = random.chance(0.05) ? random.int(6, 12) : random.int(1, 5);
  const traits = random.chance(0.7)
    ? { ...SCALING_GROUP, readEveryMs: 3 * SECOND }
    : { ...SCALE_SET, writeEveryMs: 6 * SECOND };
  const world = new World(clock, {
    seed,
    size,
    maximum: size + random.pick([0, 0, 6]),
    minimum: random.pick([0, 0, traits.replaces ? size : 0]),
    zones: random.pick([['a'], ['a', 'b'], ['a', 'b', 'c']]),
    traits: supervised ? { ...traits, rebalances: false } : traits,
    scaleIn: traits.replaces ? 'oldest' : 'newest',
    policy: randomPolicy(random, supervised),
    bootMs: () => random.int(3, 12) * SECOND,
    terminateMs: random.pick([0, 4 * SECOND]),
    kubernetes: random.chance(0.85) && { startMs: SECOND, stopMs: () => random.int(0, 3) * SECOND },
    roller: supervised ? { cancels: random.chance(0.7), soakMs: random.pick([0, 20 * SECOND]) } : undefined,
  });
  const { cluster } = world;
  cluster?.deploy({ name: 'agent', kind: 'daemon', replicas: 0 });
  cluster?.deploy({
    name: 'web',
    replicas: size + 1,
    budgets: random.chance(0.6) ? [size] : undefined,
    graceMs: 5 * SECOND,
  });
  if (random.chance(0.15)) cluster?.deploy({ name: 'db', replicas: 1, detachMs: 5 * SECOND, graceMs: 5 * SECOND });
  if (random.chance(0.1)) cluster?.deploy({ name: 'stubborn', replicas: 1, budgets: [1], graceMs: 5 * SECOND });
  return world;
}
