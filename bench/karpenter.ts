import { DRIFT_TRAITS } from '../src/adapters/kubernetes/karpenter/pool.ts';
import { median, type Row, type Settings, upTo } from './row.ts';
import { roll, workloadWorld } from './workload.ts';

const [NODES, BUDGET] = [100, 10];
const DRIFT = { budget: BUDGET, loopMs: 10_000 };

/** How long the model takes over the workload when nothing holds it. */
function ownDriftMs(seed: number): number {
  const { timeline, group, staged } = workloadWorld(seed, NODES, BUDGET, DRIFT_TRAITS, DRIFT).world;
  const start = timeline.now;
  staged?.open();
  while (group.live().some(({ image }) => image !== group.image())) timeline.advanceTo(timeline.now + 1000);
  return timeline.now - start;
}

export async function* karpenter({ seeds }: Settings): AsyncGenerator<Row> {
  const runs: { ours: number; own: number }[] = [];
  for (const seed of upTo(seeds))
    runs.push({ ours: (await roll(seed, NODES, BUDGET, DRIFT_TRAITS, DRIFT)).tookMs, own: ownDriftMs(seed) });
  const ratio = median(runs.map(({ ours, own }) => ours / own));
  yield {
    what: `Rollout of a NodePool, ${NODES} nodes and a budget of ${BUDGET} (${seeds} seeds)`,
    target: "≤ 1.2 × the model's own drift",
    measured: `${ratio.toFixed(3)} × (${(median(runs.map(({ ours }) => ours)) / 60_000).toFixed(1)} min)`,
    met: ratio <= 1.2,
  };
}
