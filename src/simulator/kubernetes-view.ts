import type { ClusterNode, Peer, Pod, PodState, Workload, WorkloadKey } from '../rollout/model/cluster.ts';
import { kindOf } from './controllers.ts';
import type { Kubernetes } from './kubernetes.ts';
import type { SimNode, SimPod, SimWorkload } from './objects.ts';
import { countReady, DEFAULT_GRACE_MS, isDeployment, isTerminating } from './objects.ts';
import { isCordoned, toleratesCordon, tolerationsOf } from './scheduler.ts';

const NONE: readonly never[] = [];
const NOTHING = {};
const LATELY_MS = 15 * 60_000;

export function nodeOf(node: SimNode): ClusterNode {
  const { name, ready, marks, faults, labels, machine, taints, offers } = node;
  return {
    name,
    uid: name,
    ready,
    cordoned: isCordoned(node),
    departing: false,
    marks,
    touched: marks.length > 0,
    faults,
    kubeletVersion: machine.defect === 'kubelet-ahead' ? 'v1.35.0' : 'v1.34.0',
    labels,
    taints,
    offers,
    readySince: ready ? node.readySince : undefined,
  };
}

function stateOf(pod: SimPod, now: number): PodState {
  const { name, uid, template, createdAt, unreadySince, waiting, ready, crashing, crashedAt, goneBy } = pod;
  return {
    namespace: 'shop',
    name,
    uid,
    template: template.id,
    createdAt,
    unreadySince,
    waiting: waiting === 'ContainerCreating' ? waiting : undefined,
    crashedLately: crashing || (crashedAt !== undefined && now - crashedAt < LATELY_MS),
    phase: pod.startedAt === undefined ? 'pending' : 'running',
    ready,
    crashing: crashing ? 'CrashLoopBackOff' : waiting === 'ImagePullBackOff' ? waiting : undefined,
    goneBy,
  };
}

export function podOf(cluster: Kubernetes, pod: SimPod): Pod {
  const { workload, volume } = pod;
  const { requires, kind, doNotDisrupt } = workload;
  const { now } = cluster.timeline;
  const isProtected = typeof doNotDisrupt === 'number' ? now - pod.createdAt < doNotDisrupt : doNotDisrupt;
  const isUnread = cluster.forbidden.has('persistentvolumes');
  // Far quicker than a spread, and every step of a large benchmark makes thousands of these.
  return Object.assign(stateOf(pod, now), {
    kind: kind === 'daemon' || kind === 'bare' ? kind : ('managed' as const),
    workload: kind === 'bare' ? undefined : pod.template.owner,
    graceMs: workload.graceMs ?? DEFAULT_GRACE_MS,
    budgets: workload.budgets ? cluster.budgetsOf(workload) : NONE,
    doNotDisrupt: isProtected ? 'karpenter.sh/do-not-disrupt' : undefined,
    toleratesCordon: toleratesCordon(workload),
    emptyDir: false,
    volumes: volume ? [volume.name] : NONE,
    zonal: volume?.zone !== undefined && !isUnread,
    requires: requires ? Object.fromEntries(Object.entries(requires).map(([key, value]) => [key, [value]])) : NOTHING,
    tolerations: tolerationsOf(workload),
    requests: workload.requests ?? NOTHING,
    localVolumes: volume?.node && !isUnread ? [volume.name] : NONE,
    unreadClaims: volume && isUnread ? [volume.claim] : NONE,
    pinnedToNode: workload.nodeName !== undefined,
    spreads: workload.spread !== undefined || workload.onePer === 'zone',
    usesHostPort: workload.hostPort !== undefined,
    mayComplete: kind === 'job',
  });
}

function ownedBy({ pods }: SimWorkload, key: WorkloadKey): SimPod[] {
  return [...pods].filter(({ template }) => template.owner === key);
}

export function peersOf(cluster: Kubernetes, workload: SimWorkload, key: WorkloadKey): Peer[] {
  const { now } = cluster.timeline;
  return ownedBy(workload, key).map((pod) => Object.assign(stateOf(pod, now), { nodeName: pod.node?.name }));
}

function desiredOf(workload: SimWorkload, key: WorkloadKey, pods: readonly SimPod[]): number {
  if (workload.kind === 'daemon') return pods.length;
  if (workload.kind === 'operator') return pods.filter((pod) => !isTerminating(pod)).length;
  if (isDeployment(workload)) return workload.templates.find(({ owner }) => owner === key)?.desired ?? 0;
  return workload.replicas;
}

export function workloadOf(cluster: Kubernetes, workload: SimWorkload, key: WorkloadKey): Workload | undefined {
  const pods = ownedBy(workload, key);
  if (workload.kind === 'job') return undefined;
  return {
    name: `${kindOf(workload)} shop/${workload.name}`,
    desired: desiredOf(workload, key, pods),
    ready: countReady(pods),
    restartable: isDeployment(workload) && workload.replicas === 1,
    unschedulable: pods.some(({ node }) => !node) ? 'no node fits' : undefined,
    counted: workload.kind === 'operator' || (workload.kind === 'daemon' && cluster.forbidden.has('daemonsets')),
  };
}
