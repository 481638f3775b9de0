import type { PlanInput } from '../plan-input.ts';
import { type NodeSets, nodeSetsOf } from './node-sets.ts';
import type { StepLimits } from './strategies.ts';

// How much the pool can spare. Rule 1's floor is worked out here, and nowhere else.

/**
 * How many serving nodes the pool can give up. At size 10 with `maxUnavailable: 1` and 11 serving, it is 2. A dead old
 * node lowers the floor, since that loss is not our doing.
 */
export function slackOf({ rollout, nodes, size, now }: PlanInput, sets: NodeSets, unavailable: number): number {
  const stuckDraining = sets.draining.filter(({ node }) => rollout.work.drains[node.id]?.blocked);
  // One that the cloud launched just before we began is still booting, and not dead.
  const settled = sets.unchanged.filter(
    ({ node }) => now - (node.launchedAt ?? 0) > rollout.policy.health.bootTimeoutMs,
  );
  const lost = [...sets.skipped, ...settled, ...stuckDraining].filter(
    ({ down, neverJoined, reading, onTrial }) => (down || (neverJoined && reading.kind === 'pass')) && !onTrial,
  );
  const floor = size - Math.max(unavailable, lost.length);
  return nodes.filter(({ serving }) => serving).length - floor;
}

/** How many more drains may run at once. */
export function freeDrains({ rollout }: PlanInput, sets: NodeSets, limits: StepLimits): number {
  const active = sets.draining.filter(({ node, down }) => {
    const drain = rollout.work.drains[node.id];
    return drain?.drainedAt === undefined && !(down && drain?.blocked);
  });
  return limits.drainsAtOnce - active.length;
}

/** A drain with no cordon in place has cost nothing yet. These are the ones whose nodes the pool cannot spare any more. */
export function drainsToCallOff(input: PlanInput, limits: StepLimits): string[] {
  const open = input.nodes.filter(
    ({ node, kube, down }) => node.id in input.rollout.work.drains && !kube?.marks.includes('cordon') && !down,
  );
  if (open.length === 0 || slackOf(input, nodeSetsOf(input), limits.unavailable) >= 0) return [];
  return open.map(({ node }) => node.id);
}
