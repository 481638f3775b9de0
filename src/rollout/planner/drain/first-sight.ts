import { templateOf } from '../../health/pod-trouble.ts';
import type { Pod, WorkloadKey } from '../../model/cluster.ts';
import type { Drain } from '../../state/work.ts';
import type { PlanInput } from '../plan-input.ts';
import { drainsAfter, lackingOf, takenBy } from './aftermath.ts';

/** What a drain notes at the first sight of its cordon, before anything is evicted: all that it will have to wait for. */
export function noteFirstSight(input: PlanInput, nodeId: string, drain: Drain, pods: readonly Pod[]): Drain {
  const { rollout, workloads: known, now } = input;
  // A later drain may have been quicker. What it took is allowed for as that, and not a second time here.
  const later = drainsAfter(input, nodeId, drain);
  const workloads: Record<WorkloadKey, Drain['workloads'][string]> = {};
  const had: Record<WorkloadKey, number> = {};
  const placeBound = new Set<WorkloadKey>();
  const others = Object.values(rollout.work.drains).filter(({ drainedAt }) => drainedAt === undefined);
  for (const pod of pods) {
    const key = pod.workload;
    const workload = key === undefined ? undefined : known.get(key);
    // The only pod of an unknown owner, and one that may end, is a task and no member of anything.
    if (key === undefined || !workload || (workload.counted && workload.desired === 1 && pod.mayComplete)) continue;
    // A member that another drain has evicted may not have been recreated yet.
    if (workload.counted) had[key] = Math.max(workload.desired, ...others.map((other) => other.had?.[key] ?? 0));
    if (pod.spreads || pod.zonal || pod.localVolumes?.length || pod.unreadClaims?.length) placeBound.add(key);

    // A pod that flapped before may be Ready at this moment, and need not be so again.
    const flapping = rollout.health.baseline?.flapping?.[templateOf(key, pod)]?.length ?? 0;
    const [lacked = 0, here = 0, ranAs] = workloads[key] ?? [];
    const lacks = Math.max(lacked, flapping, lackingOf(workload, had[key]) - takenBy(input, later, key));
    // One that is not Ready is lacking already. It may be the successor that an earlier drain waits for.
    const taken = here + Number(pod.ready);
    const template = ranAs ?? (pod.ready && !pod.crashedLately ? (pod.template ?? '') : undefined);
    workloads[key] = template === undefined ? [lacks, taken] : [lacks, taken, template];
  }
  return {
    ...drain,
    cordonedAt: now,
    timedFrom: now,
    tolerant: pods.filter((pod) => pod.toleratesCordon).map((pod) => pod.uid),
    volumes: [...new Set(pods.flatMap((pod) => pod.volumes))],
    workloads,
    had: Object.keys(had).length > 0 ? had : undefined,
    placeBound: placeBound.size > 0 ? [...placeBound] : undefined,
  };
}

/** Pods can arrive after the first sight, as when a halt has uncordoned the node. The drain must wait for theirs too. */
export function noteLateArrivals(input: PlanInput, nodeId: string, drain: Drain, pods: readonly Pod[]): Drain {
  const staying = pods.filter(({ goneBy, toleratesCordon }) => goneBy === undefined && !toleratesCordon);
  const late = staying.filter(({ workload }) => workload !== undefined && !(workload in drain.workloads));
  const volumes = staying.flatMap((pod) => pod.volumes).filter((volume) => !drain.volumes.includes(volume));
  if (late.length === 0 && volumes.length === 0) return drain;
  const { workloads, had, placeBound } = noteFirstSight(input, nodeId, drain, late);
  return {
    ...drain,
    volumes: [...new Set([...drain.volumes, ...volumes])],
    workloads: { ...drain.workloads, ...workloads },
    had: had ? { ...drain.had, ...had } : drain.had,
    placeBound: placeBound ? [...new Set([...(drain.placeBound ?? []), ...placeBound])] : drain.placeBound,
  };
}

/**
 * What a workload lacked at first sight may have been an earlier drain's pods, on their way. If they arrive while a budget
 * still holds ours, they must not pass for our successors.
 */
export function noteRecovery({ rollout, workloads: known }: PlanInput, drain: Drain, pods: readonly Pod[]): Drain {
  let { workloads } = drain;
  for (const pod of pods) {
    const key = pod.workload ?? '';
    const [noted, workload] = [workloads[key], known.get(key)];
    if (!noted || !workload || pod.goneBy !== undefined) continue;
    const flapping = rollout.health.baseline?.flapping?.[templateOf(key, pod)]?.length ?? 0;
    const lacks = Math.max(flapping, lackingOf(workload, drain.had?.[key]));
    const [lacked, ...rest] = noted;
    if (lacks < lacked) workloads = { ...workloads, [key]: [lacks, ...rest] };
  }
  return workloads === drain.workloads ? drain : { ...drain, workloads };
}
