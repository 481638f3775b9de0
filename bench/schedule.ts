import { SCALING_TRAITS } from '../src/adapters/aws/group-reader.ts';
import { SET_TRAITS } from '../src/adapters/azure/set-reader.ts';
import { GROUP_TRAITS } from '../src/adapters/gcp/group-reader.ts';
import type { Traits } from '../src/rollout/model/pool.ts';
import { withBarriers } from './barrier.ts';
import { median, type Row, type Settings, upTo } from './row.ts';
import { roll } from './workload.ts';

interface Figures {
  readonly ratio: number;
  readonly speedUp: number;
  readonly evictions: number;
  readonly minutes: number;
}

async function medians(seeds: number, nodes: number, slots: number, traits: Traits): Promise<Figures> {
  const runs: Figures[] = [];
  for (const seed of upTo(seeds)) {
    const { drawn, tookMs, evictionsPerPod: evictions } = await roll(seed, nodes, slots, traits);
    const speedUp = withBarriers(drawn, slots).tookMs / tookMs;
    runs.push({ ratio: tookMs / drawn.boundMs, speedUp, evictions, minutes: tookMs / 60_000 });
  }
  const of = (key: keyof Figures): number => median(runs.map((run) => run[key]));
  return { ratio: of('ratio'), speedUp: of('speedUp'), evictions: of('evictions'), minutes: of('minutes') };
}

const worded = ({ ratio, speedUp, minutes }: Figures): string =>
  `${ratio.toFixed(3)} × bound (${minutes.toFixed(1)} min); ${speedUp.toFixed(2)} × as fast`;

/** Rollout time and evictions: the shipped engine in virtual time, under the rate limits that each adapter declares. */
export async function* schedule({ seeds, largeSeeds }: Settings): AsyncGenerator<Row> {
  const evictions: number[] = [];
  for (const [nodes, slots, most, count] of [
    [100, 10, 1.1, seeds],
    [1000, 100, 1.13, largeSeeds],
  ] as const) {
    const figures = await medians(count, nodes, slots, SCALING_TRAITS);
    evictions.push(figures.evictions);
    yield {
      what: `Rollout, ${nodes} nodes and ${slots} slots, at AWS's rates (${count} seeds)`,
      target: `≤ ${most} × bound; ≥ 2 × as fast as the barrier model`,
      measured: worded(figures),
      met: figures.ratio <= most && figures.speedUp >= 2,
    };
  }
  const at = (cloud: string): string => `Rollout, 100 nodes and 10 slots, at ${cloud}'s rates (${seeds} seeds)`;
  yield { what: at('Google Cloud'), target: '', measured: worded(await medians(seeds, 100, 10, GROUP_TRAITS)) };
  const azure = await medians(seeds, 100, 10, SET_TRAITS);
  yield { what: at('Azure'), target: '≤ 1.2 × bound', measured: worded(azure), met: azure.ratio <= 1.2 };
  const measured = `${evictions.map((count) => count.toFixed(3)).join(' and ')}`;
  yield {
    what: 'Evictions per pod, 100 and 1000 nodes',
    target: '≤ 1.05',
    measured,
    met: Math.max(...evictions) <= 1.05,
  };
}
