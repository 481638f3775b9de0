import type { Machine } from '../../ports/cluster.ts';
import type { ClusterNode, ClusterView } from '../../rollout/model/cluster.ts';
import { isTouched, marksOn, noteOn } from './marks.ts';
import { matchNodes } from './matching.ts';
import { isReady, type NodeObject } from './objects.ts';
import { CORDON } from './placement.ts';

/** The kubelet's and node-problem-detector's. Others add conditions for which True is good, so we name them. */
const FAULTS_WHEN_TRUE = new Set([
  'MemoryPressure',
  'DiskPressure',
  'PIDPressure',
  'NetworkUnavailable',
  'KernelDeadlock',
  'ReadonlyFilesystem',
  'CorruptDockerOverlay2',
  'ContainerRuntimeUnhealthy',
  'KubeletUnhealthy',
  'ContainerRuntimeProblem',
  'KubeletProblem',
  'FilesystemCorruptionProblem',
  'FrequentKubeletRestart',
  'FrequentContainerdRestart',
]);
/** Those of the EKS node monitoring agent. */
const FAULTS_WHEN_FALSE = /^(AcceleratedHardware|ContainerRuntime|Kernel|Networking|Storage)Ready$/;

function clusterNodeOf(node: NodeObject, conditions: readonly string[]): ClusterNode {
  const { metadata, spec, status } = node;
  const faults = status.conditions.filter(({ type, status }) =>
    status === 'True'
      ? FAULTS_WHEN_TRUE.has(type) || conditions.includes(type)
      : status === 'False' && FAULTS_WHEN_FALSE.test(type),
  );
  return {
    name: metadata.name,
    uid: metadata.uid,
    ready: isReady(status.conditions),
    cordoned: spec.unschedulable,
    departing:
      metadata.deletionTimestamp !== undefined ||
      spec.taints.some(({ key }) => key === 'ToBeDeletedByClusterAutoscaler'),
    marks: marksOn(node),
    touched: isTouched(node),
    faults: faults.map(({ type, status }) => (status === 'True' ? type : `not ${type}`)),
    kubeletVersion: status.nodeInfo?.kubeletVersion ?? '',
    address: status.addresses.find(({ type }) => type === 'InternalIP')?.address,
    labels: metadata.labels,
    taints: spec.taints
      .filter(({ key, effect }) => effect !== 'PreferNoSchedule' && key !== CORDON.key)
      .map(({ key, value, effect }) => ({ key, value, effect })),
    offers: status.allocatable,
    readySince: status.conditions.find(({ type, status }) => type === 'Ready' && status === 'True')?.lastTransitionTime,
  };
}

/** Sorts a cluster's Nodes into the pool's, its strays and the rest. */
export function sortNodes(
  all: readonly NodeObject[],
  machines: readonly Machine[],
  pool: string,
  conditions: readonly string[] = [],
): Pick<ClusterView, 'nodes' | 'strays' | 'foreignLabels'> {
  const matched = matchNodes(machines, all);
  const inPool = new Set(matched.values());
  const strays: ClusterNode[] = [];
  const foreignLabels = new Set<string>();
  for (const node of all) {
    if (inPool.has(node)) continue;
    if (noteOn(node)?.pool === pool) strays.push(clusterNodeOf(node, conditions));
    else if (!node.spec.unschedulable && isReady(node.status.conditions)) {
      for (const [key, value] of Object.entries(node.metadata.labels)) foreignLabels.add(`${key}=${value}`);
    }
  }
  return {
    nodes: new Map([...matched].map(([id, node]) => [id, clusterNodeOf(node, conditions)])),
    strays,
    foreignLabels,
  };
}
