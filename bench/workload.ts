import { requestFor, runLocally } from '../src/library/index.ts';
import { defaultPolicy } from '../src/rollout/model/policy.ts';
import type { Traits } from '../src/rollout/model/pool.ts';
import { seeded } from '../src/simulator/random.ts';
import type { StagedOptions } from '../src/simulator/staged-roller.ts';
import { EARLY, VirtualClock } from '../src/simulator/virtual-clock.ts';
import { World } from '../src/simulator/world.ts';

// The fixed workload of docs/performance.md.

export const PODS_A_NODE = 30;
const REPLICAS = 10;
const SLOW_MS = 300_000;
/** Above every ordinary drain that the workload draws, and below the slow ones. */
const ORDINARY_GRACE_MS = 240_000;

export interface Draw {
  /** By the order of launch. There are more than nodes, for any launch beyond one a node. */
  readonly bootsMs: readonly number[];
  readonly drainsMs: readonly number[];
  readonly slow: readonly boolean[];
  readonly boundMs: number;
}

export function draw(seed: number, nodes: number, slots: number): Draw {
  const random = seeded(seed);
  const bootsMs = Array.from({ length: 2 * nodes }, () => random.logNormal(90_000, 0.35));
  const slow = Array.from({ length: nodes }, () => random.chance(0.1));
  const drainsMs = slow.map((isSlow) => (isSlow ? SLOW_MS : random.logNormal(40_000, 0.4)));
  const workMs = [...bootsMs.slice(0, nodes), ...drainsMs].reduce((sum, ms) => sum + ms, 0);
  return { bootsMs, drainsMs, slow, boundMs: workMs / slots };
}

/** A pool under the workload, with a new image published. The drawn times are known to the simulator alone. */
export function workloadWorld(
  seed: number,
  nodes: number,
  slots: number,
  traits: Traits,
  staged?: StagedOptions,
): { world: World; clock: VirtualClock; drawn: Draw } {
  const drawn = draw(seed, nodes, slots);
  const indexOf = (id: string): number => Number(id.slice('old-'.length)) - 1;
  const clock = new VirtualClock(EARLY);
  const world = new World(clock, {
    seed,
    size: nodes,
    staged,
    // The workload's 1,000 nodes and their surge are more than one scale set holds; only its rates are of interest.
    traits: { ...traits, nodeLimit: 2 * nodes },
    policy: { ...defaultPolicy, maxSurge: slots },
    bootMs: (id) => drawn.bootsMs[indexOf(id)] ?? 90_000,
    kubernetes: { startMs: 10_000, stopMs: (_pod, node) => drawn.drainsMs[indexOf(node.name)] ?? 40_000 },
  });
  const homes = drawn.slow.flatMap((isSlow, index) => {
    if (isSlow)
      world.cluster?.deploy({ name: `slow-${index}`, replicas: 1, graceMs: SLOW_MS, on: [`old-${index + 1}`] });
    return Array.from({ length: PODS_A_NODE - Number(isSlow) }, (_, slot) => ({ slot, id: `old-${index + 1}` }));
  });
  const spread = homes.sort((a, b) => a.slot - b.slot).map(({ id }) => id);
  for (let first = 0; first < spread.length; first += REPLICAS) {
    const on = spread.slice(first, first + REPLICAS);
    world.cluster?.deploy({ name: `app-${first}`, replicas: on.length, graceMs: ORDINARY_GRACE_MS, on });
  }
  world.group.publish({ name: 'v2' });
  return { world, clock, drawn };
}

export interface Rolled {
  readonly world: World;
  readonly drawn: Draw;
  readonly tookMs: number;
  readonly evictionsPerPod: number;
}

/** The shipped engine on the workload, in virtual time: from `start` until the rollout has cleaned up. */
export async function roll(
  seed: number,
  nodes: number,
  slots: number,
  traits: Traits,
  staged?: StagedOptions,
): Promise<Rolled> {
  const { world, clock, drawn } = workloadWorld(seed, nodes, slots, traits, staged);
  const site = world.site();
  const start = clock.now();
  const { record } = await clock.run(
    runLocally(site, { request: requestFor(site, { kind: 'start', by: 'the benchmark' }) }),
  );
  if (record.last?.outcome !== 'succeeded')
    throw new Error(`seed ${seed} did not succeed: ${record.rollout?.halt?.text}`);
  return {
    world,
    drawn,
    tookMs: clock.now() - start,
    evictionsPerPod: (world.cluster?.evictions ?? 0) / (nodes * PODS_A_NODE),
  };
}
