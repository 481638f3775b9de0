import type { Taint, Toleration } from '../rollout/model/cluster.ts';
import { isTerminating, type SimNode, type SimPod, type Topology, type WorkloadSpec } from './objects.ts';

// kube-scheduler's filters. `test/simulator/scheduler.test.ts` holds them to the real one's.

export const PODS_A_NODE = 110;

const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const exists = (key: string, effect: string): Toleration => ({ key, operator: 'Exists', effect });
/** Admission gives these to every pod. */
const OF_EVERY_POD = ['not-ready', 'unreachable'].map((state) => exists(`node.kubernetes.io/${state}`, 'NoExecute'));
const OF_CORDON = exists(CORDON.key, CORDON.effect);

export function tolerationsOf({ kind, tolerations, toleratesCordon }: WorkloadSpec): readonly Toleration[] {
  const passesCordon = toleratesCordon || kind === 'daemon';
  if (!tolerations && !passesCordon) return OF_EVERY_POD;
  return [...(tolerations ?? []), ...(passesCordon ? [OF_CORDON] : []), ...OF_EVERY_POD];
}

function tolerates(workload: WorkloadSpec, taint: Taint): boolean {
  return tolerationsOf(workload).some(
    ({ key, operator, value, effect }) =>
      (effect === undefined || effect === taint.effect) &&
      (key === undefined || key === taint.key) &&
      (operator === 'Exists' || (value ?? '') === (taint.value ?? '')),
  );
}

export function toleratesCordon(workload: WorkloadSpec): boolean {
  return tolerates(workload, CORDON);
}

export function isCordoned({ marks, cordonedByOther }: SimNode): boolean {
  return cordonedByOther || marks.includes('cordon');
}

function isSelected({ requires }: WorkloadSpec, { labels }: SimNode): boolean {
  return !requires || Object.entries(requires).every(([key, value]) => labels[key] === value);
}

/** Whether its labels and taints let the workload in. That is all that a DaemonSet asks. */
export function admits(node: SimNode, workload: WorkloadSpec): boolean {
  return isSelected(workload, node) && node.taints.every((taint) => tolerates(workload, taint));
}

/** A terminating pod still holds its resources and its port. */
function hasRoom({ pods, offers }: SimNode, { requests, hostPort }: WorkloadSpec): boolean {
  if (pods.size >= PODS_A_NODE) return false;
  if (hostPort !== undefined && [...pods].some(({ workload }) => workload.hostPort === hostPort)) return false;
  if (!requests) return true;
  return Object.entries(requests).every(([resource, wanted]) => {
    let used = wanted;
    for (const { workload } of pods) used += workload.requests?.[resource] ?? 0;
    return used <= (offers[resource] ?? 0);
  });
}

function reachesVolume({ volume }: SimPod, node: SimNode): boolean {
  return !volume || ((volume.zone ?? node.machine.zone) === node.machine.zone && (volume.node ?? node) === node);
}

function domainOf({ name, machine }: SimNode, topology: Topology): string {
  return topology === 'host' ? name : machine.zone;
}

/** The hosts or zones that an anti-affinity rules out. Terminating pods count. */
function takenDomains({ workload }: SimPod, topology: Topology): Set<string> {
  return new Set([...workload.pods].flatMap(({ node }) => (node ? [domainOf(node, topology)] : [])));
}

/**
 * The hosts or zones that a spread constraint rules out: with 2, 1 and 1 pods in three zones and a `maxSkew` of 1, the
 * first. Terminating pods do not count. A cordoned, tainted or dead Node's domain does, until the Node is deleted.
 */
function fullDomains({ workload }: SimPod, nodes: Iterable<SimNode>, over: Topology, maxSkew: number): Set<string> {
  const counts = new Map<string, number>();
  for (const node of nodes) if (isSelected(workload, node)) counts.set(domainOf(node, over), 0);
  for (const pod of workload.pods) {
    if (!pod.node || isTerminating(pod) || !isSelected(workload, pod.node)) continue;
    const domain = domainOf(pod.node, over);
    counts.set(domain, (counts.get(domain) ?? 0) + 1);
  }
  const least = Math.min(...counts.values());
  return new Set([...counts].flatMap(([domain, count]) => (count + 1 - least > maxSkew ? [domain] : [])));
}

/** Tells of each Node whether the pod may be placed there now. */
export function filterFor(pod: SimPod, nodes: ReadonlyMap<string, SimNode>): (node: SimNode) => boolean {
  const { workload } = pod;
  const { onePer, spread } = workload;
  const taken = onePer && takenDomains(pod, onePer);
  const full = spread && fullDomains(pod, nodes.values(), spread.over, spread.maxSkew);
  const passesCordon = toleratesCordon(workload);
  return (node) =>
    (passesCordon || !isCordoned(node)) &&
    admits(node, workload) &&
    hasRoom(node, workload) &&
    reachesVolume(pod, node) &&
    !(onePer && taken?.has(domainOf(node, onePer))) &&
    !(spread && full?.has(domainOf(node, spread.over)));
}

/** The emptiest Node that fits, and one with our soft taint only if there is no other. */
export function choose(pod: SimPod, nodes: ReadonlyMap<string, SimNode>): SimNode | undefined {
  if (pod.workload.nodeName !== undefined) return nodes.get(pod.workload.nodeName);
  const fits = filterFor(pod, nodes);
  let best: SimNode | undefined;
  let bestLoad = Number.POSITIVE_INFINITY;
  for (const node of nodes.values()) {
    const load = node.pods.size + (node.marks.includes('taint') ? PODS_A_NODE : 0);
    if (load < bestLoad && fits(node)) [best, bestLoad] = [node, load];
  }
  return best;
}
