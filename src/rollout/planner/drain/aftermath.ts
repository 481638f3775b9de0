import type { AssessedNode } from '../../health/assess.ts';
import { listed } from '../../model/wording.ts';
import type { Drain } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Blocker } from './blockers.ts';

// What a node waits for once its pods are gone: their volumes, and their successors.

/** Pods that fit nowhere while the pool is short get their room only when a bad node has given up its place. */
function makesRoom({ rollout, nodes, size }: PlanInput, { node, onTrial }: AssessedNode): boolean {
  const isBad = (rollout.lifecycle.direction === 'back' && onTrial) || node.id in rollout.health.failed;
  return isBad && nodes.filter(({ serving }) => serving).length < size;
}

/**
 * A drain waits only for the pods that it evicted itself. With 10 wanted, 1 unready before it began and 2 evicted by a
 * later drain, 7 Ready is enough.
 */
export function unreadyWorkload(input: PlanInput, one: AssessedNode, drain: Drain): Blocker | undefined {
  const later = Object.entries(input.rollout.work.drains).filter(
    ([id, { startedAt }]) => startedAt > drain.startedAt || (startedAt === drain.startedAt && id > one.node.id),
  );
  for (const [key, [lackedBefore]] of Object.entries(drain.workloads)) {
    const workload = input.workloads.get(key);
    if (!workload || workload.desired - workload.ready <= lackedBefore) continue;
    const takenSince = later.reduce((sum, [, other]) => sum + (other.workloads[key]?.[1] ?? 0), 0);
    if (workload.desired - workload.ready <= lackedBefore + takenSince) continue;
    if (workload.unschedulable && makesRoom(input, one)) continue;
    const why = workload.unschedulable ? ` (${workload.unschedulable})` : '';
    return {
      text: `${workload.name} has ${workload.ready} of ${workload.desired} pods Ready${why}`,
      wayOut: 'Find out why its new pods do not start',
    };
  }
  return undefined;
}

export function attachedVolumes({ kube, pods = [], attached }: AssessedNode, drain: Drain): Blocker | undefined {
  if (!kube?.ready) return undefined;
  const inUse = new Set(pods.flatMap((pod) => (pod.goneBy === undefined ? pod.volumes : [])));
  const volumes = drain.volumes.filter((volume) => attached.includes(volume) && !inUse.has(volume));
  if (volumes.length === 0) return undefined;
  return { text: `volume ${listed(volumes)} is still attached`, wayOut: "Look at the CSI driver's controller" };
}
