import type { PoolNode } from '../../model/pool.ts';
import { countByZone, isFullest } from '../../model/zones.ts';
import type { PlanInput } from '../plan-input.ts';
import type { NodeSets } from './node-sets.ts';
import type { StepLimits } from './strategies.ts';

// A pod with a zonal volume can move only to another node of its zone, and the cloud picks the zone of each launch.
//
// With one node in each of zones a, b and c, a surge node in a lets the old one there go. If the next lands in a again,
// it is of no use: we launch one more where the surge allows, and otherwise replace it, and the cloud draws again.

/** At one chance in three, 12 more draws all miss once in 200 times. A cloud that always picks one zone never hits. */
export const MOST_DRAWS = 12;

export type ZonalSurge =
  { readonly kind: 'fine' | 'launch-another' } | { readonly kind: 'replace'; readonly node: PoolNode };

export function zonalSurgeOf(
  { rollout, pool, nodes, size }: PlanInput,
  sets: NodeSets,
  limits: StepLimits,
): ZonalSurge {
  const { podScan, zoneDraws = 0, ledger } = rollout.work;
  const due =
    sets.waiting.length > limits.drainDownTo &&
    sets.draining.length === 0 &&
    limits.removes &&
    limits.unavailable === 0;
  if (!due || !sets.waiting.every(({ node, down }) => !down && podScan.hard[node.id]?.zonal)) return { kind: 'fine' };
  const counts = countByZone(pool.zones, nodes);
  const allAlone = sets.waiting.every(({ node }) => counts.get(node.zone) === 1);
  if (!allAlone || nodes.length <= size) return { kind: 'fine' };
  if (nodes.length < size + limits.surge) return { kind: 'launch-another' };

  const [youngest] = sets.new
    .map(({ node }) => node)
    .filter(({ zone }) => isFullest(counts, zone))
    .sort((a, b) => (b.launchedAt ?? 0) - (a.launchedAt ?? 0));
  return youngest && zoneDraws < MOST_DRAWS && nodes.length >= ledger.desired
    ? { kind: 'replace', node: youngest }
    : { kind: 'fine' };
}
