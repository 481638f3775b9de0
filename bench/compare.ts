import { adoptPool, requestFor, runLocally } from '../src/engine/index.ts';
import type { Check } from '../src/ports/health.ts';
import { type CheckSpec, defaultCompare, defaultPolicy } from '../src/rollout/model/policy.ts';
import { EARLY, VirtualClock } from '../src/simulator/virtual-clock.ts';
import { World } from '../src/simulator/world.ts';
import { latencies, PODS_A_NODE, USUAL_MS } from './latency.ts';
import { type Row, type Settings, upTo } from './row.ts';

const SIZES = [6, 10, 20, 50, 100];
const SMALLER_SLOWDOWNS = [1.1, 1.25, 1.5];
const LATENCY = { kind: 'prometheus', name: 'latency', url: 'http://prometheus', query: 'latency' } as const;
const COMPARE: CheckSpec = { ...LATENCY, compare: defaultCompare };

type Ending = 'succeeded' | 'caught early' | 'caught late' | 'halted';

/** The shipped engine, with a tenth of the pool as surge. `caught early`: rolled back with under half of the old nodes gone. */
async function roll(seed: number, size: number, slowdown: number, spec: CheckSpec): Promise<Ending> {
  const clock = new VirtualClock(EARLY);
  const world: World = new World(clock, {
    seed,
    size,
    policy: { ...defaultPolicy, maxSurge: '10%', onFailure: 'pause', checks: [spec] },
    bootMs: () => world.random.logNormal(90_000, 0.35),
    kubernetes: { startMs: 10_000, stopMs: () => 20_000 },
  });
  const old = world.group.live();
  for (const index of upTo(PODS_A_NODE))
    world.cluster?.deploy({ name: `app-${index}`, replicas: size, on: old.map(({ id }) => id) });
  await clock.run(adoptPool(world.site()).then(() => clock.sleep(1)));

  const read = latencies(world, 1000 * seed + size, slowdown);
  const max = (spec.kind === 'prometheus' && spec.max) || Number.POSITIVE_INFINITY;
  const check: Check = async () => {
    const series = read();
    const slowest = Math.max(...series.values());
    return { verdict: slowest > max ? 'fail' : 'pass', detail: `${slowest} ms`, series };
  };
  const site = world.site({ check });
  world.group.publish({ name: 'v2' });
  const request = requestFor(site, { kind: 'start', by: 'the benchmark', force: true });
  const { record } = await clock.run(runLocally(site, { request }));
  if (record.last?.outcome === 'succeeded') return 'succeeded';
  if (!record.quarantined.some(({ id }) => id === 'v2')) return 'halted';
  const kept = world.group.live().filter((machine) => old.includes(machine)).length;
  return 2 * kept > size ? 'caught early' : 'caught late';
}

async function tally(seeds: number, sizes: readonly number[], slowdown: number, spec: CheckSpec) {
  const bySize: Ending[][] = [];
  for (const size of sizes) {
    const endings: Ending[] = [];
    for (const seed of upTo(seeds)) endings.push(await roll(seed, size, slowdown, spec));
    bySize.push(endings);
  }
  const percent = (endings: readonly Ending[], ...wanted: Ending[]): number =>
    (100 * endings.filter((ending) => wanted.includes(ending)).length) / endings.length;
  return {
    shares: (...wanted: Ending[]) => bySize.map((endings) => percent(endings, ...wanted)),
    text: (...wanted: Ending[]) => `${bySize.map((endings) => percent(endings, ...wanted).toFixed(0)).join(', ')}%`,
  };
}

export async function* compare({ seeds }: Settings): AsyncGenerator<Row> {
  const pools = `${SIZES.join(', ')} nodes`;
  const like = await tally(seeds, SIZES, 1, COMPARE);
  yield {
    what: `A like revision is rolled back (${pools})`,
    target: '≤ 1%',
    measured: `${like.text('caught early', 'caught late')}; halted for a person: ${like.text('halted')}`,
    met: like.shares('caught early', 'caught late').every((share) => share <= 1),
  };
  const twice = await tally(seeds, SIZES, 2, COMPARE);
  yield {
    what: `One twice as slow is caught before half of the pool (${pools})`,
    target: '≥ 95%',
    measured: `${twice.text('caught early')}; got through: ${twice.text('succeeded')}`,
    met: twice.shares('caught early').every((share) => share >= 95),
  };
  for (const slowdown of SMALLER_SLOWDOWNS) {
    const { text } = await tally(seeds, [6, 20], slowdown, COMPARE);
    const measured = `before half: ${text('caught early')}; later: ${text('caught late')}; halted: ${text('halted')}`;
    yield { what: `One ${slowdown} times as slow is caught (6, 20 nodes)`, target: '', measured };
  }
  for (const times of [2, 3]) {
    const spec = { ...LATENCY, max: times * USUAL_MS };
    const [good, bad] = [await tally(seeds, [6, 20], 1, spec), await tally(seeds, [6, 20], 2, spec)];
    yield {
      what: `A fixed threshold instead: max at ${times} times the usual (6, 20 nodes)`,
      target: '',
      measured: `like, and stopped: ${good.text('caught early', 'caught late', 'halted')}; twice as slow, and caught before half: ${bad.text('caught early')}`,
    };
  }
}
