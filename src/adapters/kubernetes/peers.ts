import pMap from 'p-map';
import type { Peer, WorkloadKey } from '../../rollout/model/cluster.ts';
import { type Api, CONCURRENCY } from './api.ts';
import { findController } from './controllers.ts';
import { ownerOf, partsOf } from './owners.ts';
import { podStateSchema, stateOf } from './pod-state.ts';
import { selectorText } from './selectors.ts';

const MAX_PEERS = 500;
const fieldSelector = 'status.phase!=Succeeded,status.phase!=Failed';

/** One list for each controller whose selector we can read, and one a namespace for all others. */
export async function readPeers(
  api: Api,
  keys: readonly WorkloadKey[],
  now: number,
): Promise<Map<WorkloadKey, Peer[]>> {
  const peers = new Map<WorkloadKey, Peer[]>(keys.map((key) => [key, []]));
  const options = { concurrency: CONCURRENCY };

  async function gather(namespace: string, owners: readonly WorkloadKey[], labelSelector = ''): Promise<void> {
    const open = new Set(owners);
    const selectors = { fieldSelector, ...(labelSelector && { labelSelector }) };
    for await (const pod of api.scan(`/api/v1/namespaces/${namespace}/pods`, podStateSchema, selectors)) {
      const key = ownerOf(pod.metadata);
      if (!key || !open.has(key)) continue;
      if (peers.get(key)?.push({ ...stateOf(pod, now), nodeName: pod.spec.nodeName }) === MAX_PEERS) open.delete(key);
      if (open.size === 0) return;
    }
  }

  const unselected = new Map<string, WorkloadKey[]>();
  async function gatherBySelector(key: WorkloadKey): Promise<void> {
    const { namespace } = partsOf(key);
    const controller = await findController(api, key);
    if (controller === 'unreadable') unselected.set(namespace, [...(unselected.get(namespace) ?? []), key]);
    else if (controller) await gather(namespace, [key], selectorText(controller.spec.selector));
  }

  await pMap(peers.keys(), gatherBySelector, options);
  await pMap(unselected, ([namespace, owners]) => gather(namespace, owners), options);
  return peers;
}
