import * as z from 'zod';
import { unless } from '../../../ports/failure.ts';
import type { Api } from '../api.ts';
import { metadataSchema } from '../objects.ts';
import { NODE_POOLS, nodePoolSchema } from './objects.ts';

/** Most clusters have a NodePool called `default`. Only the UID of `kube-system` tells them apart, by whatever address they are reached. */
export async function locationOf(api: Api, nodePool: string): Promise<string> {
  const namespace = await api.get('/api/v1/namespaces/kube-system', z.object({ metadata: metadataSchema }));
  return `NodePool ${nodePool} of the cluster ${namespace?.metadata.uid}`;
}

/** For `init`. None where there is no Karpenter. */
export async function nodePoolsOf(api: Api): Promise<{ name: string; size: number; tags: Record<string, string> }[]> {
  const found = (await api.list(NODE_POOLS, nodePoolSchema).catch(unless('missing'))) ?? [];
  return found.map(({ metadata, status }) => ({
    name: metadata.name,
    size: Number(status?.resources?.nodes ?? 0),
    tags: metadata.labels,
  }));
}
