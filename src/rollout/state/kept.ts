import type { ClusterView } from '../model/cluster.ts';
import { isLive, type PoolView } from '../model/pool.ts';
import type { Kept } from './record.ts';

// The machine that `keepFailed` has set aside is no part of its pool. Were its Node seen, our cordon would be lifted.

export function withoutKept(pool: PoolView, kept: Kept | undefined): PoolView {
  return kept ? { ...pool, nodes: pool.nodes.filter((node) => node.id !== kept.node.id || isLive(node)) } : pool;
}

/** `pool` is without it already, unless it is still in service, or is so again. */
export function withoutKeptNode(cluster: ClusterView, pool: PoolView, kept: Kept | undefined): ClusterView {
  if (!kept || pool.nodes.some(({ id }) => id === kept.node.id)) return cluster;
  return {
    ...cluster,
    nodes: new Map([...cluster.nodes].filter(([id]) => id !== kept.node.id)),
    strays: cluster.strays.filter(({ uid }) => uid !== kept.uid),
  };
}
