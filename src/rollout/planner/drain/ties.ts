import { type LocalVolume, mustMove, nameOf, type Pod } from '../../model/cluster.ts';
import type { Policy } from '../../model/policy.ts';
import { listed } from '../../model/wording.ts';
import type { Blocker } from './blockers.ts';

// Rule 12: a node is not drained at all while its machine holds an only copy, or a pod that can run nowhere else.

const MOVE_DATA = 'Move the data and delete the claim, or set drain.localVolumes: evict to destroy it';

/** What ties this pod to its machine. Not even `force` or a rollback overrides it. */
function tieOf(pod: Pod, drain: Policy['drain']): Blocker | undefined {
  if (pod.kind === 'daemon' || pod.kind === 'mirror') return undefined;
  const keepsData = drain.localVolumes !== 'evict';
  if (keepsData && pod.localVolumes?.length) {
    return {
      text: `pod ${nameOf(pod)} keeps its data on the machine, in local volume ${listed(pod.localVolumes)}`,
      wayOut: MOVE_DATA,
    };
  }
  if (keepsData && pod.unreadClaims?.length) {
    return {
      text: `pod ${nameOf(pod)} may keep its data on the machine: the volume of claim ${listed(pod.unreadClaims)} cannot be read`,
      wayOut: 'Let noderoll get claims and volumes, or set drain.localVolumes: evict',
    };
  }
  const namesHost = pod.pinnedToNode || pod.requires['kubernetes.io/hostname']?.length === 1;
  if (!namesHost || pod.kind !== 'managed' || !mustMove(pod) || pod.goneBy !== undefined) return undefined;
  return {
    text: `pod ${nameOf(pod)} names this very node, and can run on no other`,
    wayOut: 'Take the node out of its template',
  };
}

/** `volumes` are all the local ones of the machine, whether or not a pod uses them just now. */
export function tiesOf(pods: readonly Pod[], volumes: readonly LocalVolume[], drain: Policy['drain']): Blocker[] {
  const inUse = new Set(volumes.length > 0 ? pods.flatMap((pod) => pod.volumes) : []);
  const idle = drain.localVolumes === 'evict' ? [] : volumes.filter(({ name }) => !inUse.has(name));
  return [
    ...pods.flatMap((pod) => tieOf(pod, drain) ?? []),
    ...idle.map(({ name, claim }) => ({
      text: `claim ${claim} keeps its data on the machine, in local volume ${name}`,
      wayOut: MOVE_DATA,
    })),
  ];
}
