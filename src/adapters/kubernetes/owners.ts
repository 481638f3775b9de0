import type { WorkloadKey } from '../../rollout/model/cluster.ts';
import type { Metadata } from './objects.ts';

/** The API group of each kind that we treat in its own way. */
const GROUPS = new Map([
  ['ReplicaSet', 'apps'],
  ['Deployment', 'apps'],
  ['StatefulSet', 'apps'],
  ['DaemonSet', 'apps'],
  ['Job', 'batch'],
]);

export const isAppsKind = (kind: string): boolean => GROUPS.get(kind) === 'apps';

/** An object's controller. A namesake of a built-in kind carries its group, as in `StatefulSet.apps.kruise.io`. */
export function ownerOf({ namespace, name, ownerReferences }: Metadata): WorkloadKey | undefined {
  const owner = ownerReferences.find(({ controller }) => controller);
  if (!owner) return undefined;
  // A kubelet adds its Node's name to that of a static pod. Without it, the copies on all Nodes are one workload.
  if (owner.kind === 'Node' && owner.apiVersion === 'v1')
    return `StaticPod/${namespace}/${name.replace(`-${owner.name}`, '')}`;
  const [group] = owner.apiVersion.split('/');
  const isNamesake = GROUPS.has(owner.kind) && GROUPS.get(owner.kind) !== group;
  return `${owner.kind}${isNamesake ? `.${group}` : ''}/${namespace}/${owner.name}`;
}

export function partsOf(key: WorkloadKey): { kind: string; namespace: string; name: string } {
  const [kind = '', namespace = '', name = ''] = key.split('/');
  return { kind, namespace, name };
}
