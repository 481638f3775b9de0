import type { PoolNode } from './pool.ts';

export type ZoneCounts = Map<string, number>;

export function countByZone(zones: readonly string[], nodes: readonly { readonly node: PoolNode }[]): ZoneCounts {
  const counts = new Map(zones.map((zone) => [zone, 0]));
  for (const { node } of nodes) counts.set(node.zone, (counts.get(node.zone) ?? 0) + 1);
  return counts;
}

/** A pool that rebalances starts deleting nodes when two zones differ by two. */
export function isEven(counts: ZoneCounts): boolean {
  return counts.size === 0 || Math.max(...counts.values()) - Math.min(...counts.values()) <= 1;
}

export function isFullest(counts: ZoneCounts, zone: string): boolean {
  return counts.get(zone) === Math.max(...counts.values());
}

/** How many nodes each zone lacks of an even share of `size`, when it has these. */
export function lackingByZone(
  zones: readonly string[],
  size: number,
  nodes: readonly { readonly node: PoolNode }[],
): ZoneCounts {
  const share = Math.floor(size / zones.length);
  return new Map([...countByZone(zones, nodes)].map(([zone, count]) => [zone, share - count]));
}
