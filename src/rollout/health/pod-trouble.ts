import type { PodState, WorkloadKey } from '../model/cluster.ts';
import { type Policy, SECOND_MS } from '../model/policy.ts';

// When a pod that is not Ready becomes evidence.

/** Kubernetes keeps a pod's creation to the second, and on a clock of its own. */
export const CLOCK_SLACK_MS = 5 * SECOND_MS;

/** Pods are compared like with like: by their controller, and the version of its template. */
export function templateOf(workload: WorkloadKey, { template = '' }: Pick<PodState, 'template'>): string {
  return `${workload} ${template}`;
}

/** A pod may crash or fail a pull once or twice on a new node, until what it needs is up. A minute by default. */
export function settleMsOf({ health }: Policy): number {
  return 4 * health.unhealthyAfter * health.intervalMs;
}

/** A slow start looks like one that never ends, so a pod gets most of `drain.timeout`. The rest is for trying it elsewhere. */
export function stuckMsOf({ drain }: Policy): number {
  return 0.75 * drain.timeoutMs;
}

export function isUnready(pod: PodState): boolean {
  return !pod.ready && pod.goneBy === undefined && pod.phase !== 'finished';
}

/**
 * `failing`: it has crashed, failed its pull or stayed unready for too long. `early`: it crashes, and may yet settle.
 * Time before `nodeReadySince` does not count.
 */
export function troubleOf(
  pod: PodState,
  policy: Policy,
  at: number,
  nodeReadySince = 0,
): 'failing' | 'early' | undefined {
  // A pod that a kubelet rejects is replaced at once and left lying, so only a recent one says anything.
  if (pod.phase === 'finished' && pod.crashing)
    return at - (pod.createdAt ?? 0) < settleMsOf(policy) ? 'failing' : undefined;
  if (!isUnready(pod)) return undefined;
  if (pod.crashing)
    return at - Math.max(pod.createdAt ?? 0, nodeReadySince) >= settleMsOf(policy) ? 'failing' : 'early';
  return at - Math.max(pod.unreadySince ?? at, nodeReadySince) >= stuckMsOf(policy) ? 'failing' : undefined;
}

/** Such as `pod shop/cart-1 is in CrashLoopBackOff`. */
export function describeTrouble({ namespace, name, phase, crashing, waiting }: PodState): string {
  if (phase === 'finished') return `pod ${namespace}/${name} is rejected by its kubelet (${crashing})`;
  const state = crashing ? `is in ${crashing}` : waiting ? `stays in ${waiting}` : 'does not become Ready';
  return `pod ${namespace}/${name} ${state}`;
}
