import type { AssessedNode } from '../../health/assess.ts';
import type { ById } from '../../model/by-id.ts';
import type { Peer, Workload, WorkloadKey } from '../../model/cluster.ts';
import { listed } from '../../model/wording.ts';
import type { Displaced, Drain } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';
import type { Blocker } from './blockers.ts';

// What a node waits for once its pods are gone: their volumes, and their successors.

/** How many Ready pods a workload lacks. Of an owner whose size we cannot read, we want as many as it had. */
export function lackingOf(workload: Workload, had: number | undefined): number {
  return Math.max(0, (had ?? workload.desired) - workload.ready);
}

export function drainsAfter({ rollout }: PlanInput, nodeId: string, { startedAt }: Drain): string[] {
  return Object.entries(rollout.work.drains).flatMap(([id, other]) =>
    other.startedAt > startedAt || (other.startedAt === startedAt && id > nodeId) ? [id] : [],
  );
}

/** How many of a workload's pods these drains have taken so far. One that a budget still holds in place is not among them. */
export function takenBy({ rollout, nodes }: PlanInput, ids: readonly string[], key: WorkloadKey): number {
  return ids.reduce((sum, id) => {
    const had = rollout.work.drains[id]?.workloads[key]?.[1] ?? 0;
    const pods = (had > 0 && nodes.find(({ node }) => node.id === id)?.pods) || [];
    const left = pods.filter(({ workload, ready, goneBy }) => workload === key && ready && goneBy === undefined);
    return sum + Math.max(0, had - left.length);
  }, 0);
}

export function describeLack(workload: Workload, had: number | undefined): Blocker {
  const why = workload.unschedulable ? ` (${workload.unschedulable})` : '';
  const text = `${workload.name} has ${workload.ready} of ${had ?? workload.desired} pods Ready${why}`;
  if (workload.unschedulable) return { text, wayOut: 'Make room for its pods' };
  const isMissing = had !== undefined && workload.desired < had;
  return {
    text,
    wayOut: isMissing
      ? 'See that its owner recreates the pod, if it is meant to'
      : 'Find out why its new pods do not start',
  };
}

function isBad({ rollout }: PlanInput, { node, onTrial }: AssessedNode): boolean {
  return (rollout.lifecycle.direction === 'back' && onTrial) || node.id in rollout.health.failed;
}

/**
 * Whether pods that fit nowhere get their room only once this node is gone: the scheduler counts it for their spread
 * until then, their volume needs a node in its place, or the pool is short and its replacement is yet to be launched.
 */
function onlyRemovalMakesRoom(input: PlanInput, one: AssessedNode, drain: Drain, key: WorkloadKey): boolean {
  const { nodes, size } = input;
  if (drain.placeBound?.includes(key)) return true;
  const isShort = nodes.filter(({ serving }) => serving).length < size;
  return isShort && (isBad(input, one) || !nodes.some(({ role, health }) => role === 'new' && health === 'booting'));
}

function isStartingSince({ nodeName, ready, goneBy, createdAt = 0 }: Peer, since: number): boolean {
  return nodeName !== undefined && !ready && goneBy === undefined && createdAt >= since;
}

export interface Successors {
  readonly wait?: Blocker;
  /** What it waits for has nowhere to run, or has not been created. */
  readonly lacks?: Drain['lacks'];
  /** The workloads that it does not wait for, since their room comes with its removal. */
  readonly displaced?: ById<Displaced>;
}

/**
 * A drain waits only for the pods that it evicted itself. With 10 wanted, 1 unready before it began and 2 evicted by a
 * later drain, 7 Ready is enough.
 */
export function successorsOf(input: PlanInput, one: AssessedNode, drain: Drain): Successors {
  const { workloads, peers, now } = input;
  const later = drainsAfter(input, one.node.id, drain);
  const displaced: Record<WorkloadKey, Displaced> = {};
  for (const [key, [lackedBefore]] of Object.entries(drain.workloads)) {
    const workload = workloads.get(key);
    const had = drain.had?.[key];
    if (!workload || lackingOf(workload, had) <= lackedBefore) continue;
    const ours = lackingOf(workload, had) - lackedBefore - takenBy(input, later, key);
    if (ours <= 0) continue;
    // Those of its pods that did find a node must run there first.
    const unplaced = peers.get(key)?.filter(({ nodeName }) => nodeName === undefined).length ?? ours;
    const isStarting = peers.get(key)?.some((pod) => isStartingSince(pod, drain.startedAt));
    if (workload.unschedulable && ours <= unplaced && !isStarting && onlyRemovalMakesRoom(input, one, drain, key)) {
      displaced[key] = { lackedBefore, had, since: now };
      continue;
    }
    const isMissing = had !== undefined && workload.desired < had;
    return {
      wait: describeLack(workload, had),
      lacks: workload.unschedulable ? 'room' : isMissing ? 'successor' : undefined,
    };
  }
  return Object.keys(displaced).length > 0 ? { displaced } : {};
}

export function attachedVolumes({ kube, pods = [], attached }: AssessedNode, drain: Drain): Blocker | undefined {
  if (!kube?.ready) return undefined;
  const inUse = new Set(pods.flatMap((pod) => (pod.goneBy === undefined ? pod.volumes : [])));
  const volumes = drain.volumes.filter((volume) => attached.includes(volume) && !inUse.has(volume));
  if (volumes.length === 0) return undefined;
  return { text: `volume ${listed(volumes)} is still attached`, wayOut: "Look at the CSI driver's controller" };
}
