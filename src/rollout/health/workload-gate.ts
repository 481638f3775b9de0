import type { Pod, Workload, WorkloadKey } from '../model/cluster.ts';
import type { Rollout } from '../state/rollout.ts';
import { failing, type Reading } from './reading.ts';

/** A booting node must have its DaemonSet pods Ready. Later an update may restart them, so only crashes count. */
function isTroubled(pod: Pod, booting: boolean): boolean {
  if (pod.ready || pod.goneBy !== undefined || pod.phase === 'finished') return false;
  return pod.crashing !== undefined || (booting && pod.kind === 'daemon');
}

/** Finds a pod that fails on a new node while its workload does well elsewhere. */
export function workloadGate(
  rollout: Rollout,
  workloads: ReadonlyMap<WorkloadKey, Workload>,
  podsOnTrial: readonly Pod[],
): (pods: readonly Pod[], booting: boolean) => Reading | undefined {
  const unreadyOnNew = new Map<WorkloadKey, number>();
  for (const pod of podsOnTrial) {
    if (pod.workload && !pod.ready) unreadyOnNew.set(pod.workload, (unreadyOnNew.get(pod.workload) ?? 0) + 1);
  }

  const isNodesFault = (pod: Pod, key: WorkloadKey): boolean => {
    if (pod.crashing && rollout.health.crashing?.includes(key)) return true;
    const workload = workloads.get(key);
    if (!workload) return false;
    const lacking = workload.desired - workload.ready;
    // A DaemonSet also lacks the pods of nodes that are booting or dead, so most of it being Ready has to do.
    if (pod.kind === 'daemon') return workload.ready > 0 && workload.ready >= lacking - (unreadyOnNew.get(key) ?? 0);
    const moves = Object.values(rollout.work.drains).flatMap((drain) =>
      drain.workloads[key] ? [drain.workloads[key]] : [],
    );
    if (moves.some(([lackedBefore]) => lackedBefore === 0)) return true;
    return workload.ready > 0 && lacking <= (unreadyOnNew.get(key) ?? 0);
  };

  return (pods, booting) => {
    const pod = pods.find(
      (pod) => pod.workload !== undefined && isTroubled(pod, booting) && isNodesFault(pod, pod.workload),
    );
    if (!pod) return undefined;
    const name = `${pod.namespace}/${pod.name}`;
    return pod.crashing
      ? { ...failing(`pod ${name} is in ${pod.crashing}, unlike on old nodes`), crashing: pod.workload }
      : failing(`DaemonSet pod ${name} is not Ready`);
  };
}
