import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { ClusterNode, Toleration, WorkloadKey } from '../../rollout/model/cluster.ts';
import type { Api } from './api.ts';
import { metadataSchema } from './objects.ts';
import { type Placement, placementSchema, tolerates, wantsNode } from './placement.ts';

const daemonSetSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ template: z.object({ spec: placementSchema }) }),
});

const toleration = (name: string, effect: string): Toleration => ({
  key: `node.kubernetes.io/${name}`,
  operator: 'Exists',
  effect,
});
/** The DaemonSet controller adds these to every pod. */
const ADDED = [
  ...['not-ready', 'unreachable'].map((name) => toleration(name, 'NoExecute')),
  ...['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'].map((name) =>
    toleration(name, 'NoSchedule'),
  ),
];
const ADDED_ON_HOST_NETWORK = [toleration('network-unavailable', 'NoSchedule')];

function belongsOn(spec: Placement, node: ClusterNode): boolean {
  const tolerations = [...spec.tolerations, ...ADDED, ...(spec.hostNetwork ? ADDED_ON_HOST_NETWORK : [])];
  return wantsNode(spec, node) && (node.taints ?? []).every((taint) => tolerates(tolerations, taint));
}

export async function readDaemonsFor(
  api: Api,
  nodes: readonly ClusterNode[],
): Promise<Map<string, WorkloadKey[]> | undefined> {
  if (nodes.length === 0) return new Map();
  const all = await api.list('/apis/apps/v1/daemonsets', daemonSetSchema).catch(unless('denied'));
  if (!all) return undefined;
  const daemons = all
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map(({ metadata, spec }) => ({
      key: `DaemonSet/${metadata.namespace}/${metadata.name}`,
      spec: spec.template.spec,
    }));
  return new Map(
    nodes.map((node) => [node.name, daemons.filter(({ spec }) => belongsOn(spec, node)).map(({ key }) => key)]),
  );
}
