import type { AssessedNode } from '../../health/assess.ts';
import { limitsOf } from '../../model/amount.ts';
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
  | { readonly kind: 'fine' }
  | { readonly kind: 'launch-another'; readonly limits: StepLimits }
  | { readonly kind: 'replace'; readonly node: PoolNode };

/** Pods wait for a zone whose last node is gone. The launch that was to be its replacement may have landed elsewhere. */
function awaitsEmptyZone({ rollout, pool, nodes }: PlanInput): boolean {
  return rollout.work.displaced !== undefined && [...countByZone(pool.zones, nodes).values()].includes(0);
}

export function zonalSurgeOf(input: PlanInput, sets: NodeSets, limits: StepLimits): ZonalSurge {
  const { rollout, pool, nodes, size } = input;
  const hasLaunchedAll = sets.new.length >= limits.launchUpTo && sets.draining.length === 0;
  if (hasLaunchedAll && sets.waiting.length > 0 && awaitsEmptyZone(input))
    return { kind: 'launch-another', limits: { ...limits, launchUpTo: sets.new.length + 1 } };

  const { podScan, zoneDraws = 0, ledger, drains } = rollout.work;
  // Blue-green keeps its drained nodes, which take no pods.
  const isKept = ({ node, onTrial, down }: AssessedNode): boolean =>
    !limits.removes && !(onTrial && down) && drains[node.id]?.drainedAt !== undefined;
  const due = sets.waiting.length > limits.drainDownTo && sets.draining.every(isKept) && limits.unavailable === 0;
  if (!due || !sets.waiting.every(({ node, down }) => !down && podScan.hard[node.id]?.zonal)) return { kind: 'fine' };
  const counts = countByZone(
    pool.zones,
    nodes.filter(({ node }) => !(node.id in drains)),
  );
  // Blue is cordoned as a whole, so no blue node can take another's pods.
  const hosts = limits.cordonsAll ? sets.new : nodes.filter(({ node }) => !(node.id in drains));
  const allAlone = sets.waiting.every((one) => hosts.every((host) => host === one || host.node.zone !== one.node.zone));
  if (!allAlone || nodes.length <= size) return { kind: 'fine' };
  // Blue-green has no other use for `maxSurge`, and a halt advises to raise it.
  const surge = Math.max(limits.surge, limitsOf(rollout.policy, size).surge);
  if (nodes.length < size + surge)
    return { kind: 'launch-another', limits: { ...limits, surge, launchUpTo: sets.new.length + 1 } };

  const [youngest] = sets.new
    .map(({ node }) => node)
    // A zone that its only node leaves is the emptiest, and would get the next one too.
    .filter(({ zone }) => isFullest(counts, zone) && counts.get(zone) !== 1)
    .sort((a, b) => (b.launchedAt ?? 0) - (a.launchedAt ?? 0));
  return youngest && zoneDraws < MOST_DRAWS && nodes.length >= ledger.desired
    ? { kind: 'replace', node: youngest }
    : { kind: 'fine' };
}
