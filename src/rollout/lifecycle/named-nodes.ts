import { nearest } from '../model/nearest.ts';
import type { Observation } from '../model/observation.ts';
import { isLive, type PoolNode } from '../model/pool.ts';
import { listed, thenResume, withWayOut } from '../model/wording.ts';
import type { Request } from '../state/record.ts';
import { rolesOf } from '../state/roles.ts';
import type { Rollout } from '../state/rollout.ts';

/** The nodes that a person means, by their machines' IDs or their Nodes' names. Or else why one is none of this pool's. */
export function namedNodes(names: readonly string[], { pool, cluster }: Observation): PoolNode[] | string {
  const live = pool.nodes.filter(isLive);
  const byName = new Map(
    live.flatMap((node) =>
      [node.name, cluster?.nodes.get(node.id)?.name ?? node.id, node.id].map((name) => [name, node] as const),
    ),
  );
  const unknown = names.find((name) => !byName.has(name));
  if (unknown === undefined) return [...new Set(names.flatMap((name) => byName.get(name) ?? []))];
  const meant = nearest(unknown, [...byName.keys()]);
  const known =
    listed(
      live.map(({ id }) => id),
      10,
    ) || 'none';
  return withWayOut(
    `The pool has no node ${JSON.stringify(unknown)}.`,
    `${meant ? `Did you mean ${meant}? ` : ''}Its nodes are: ${known}`,
  );
}

/** The node of a `skip` or a `force`, or why that makes no sense for it. */
export function nodeToSteer(
  rollout: Rollout,
  poolName: string,
  { kind, nodes = [] }: Request,
  observation: Observation,
): PoolNode | string {
  const toLook = `To see what it waits for, run: noderoll explain ${poolName}`;
  const { upgrade } = observation.pool;
  if (upgrade && (kind === 'force' || !upgrade.releases))
    return withWayOut('The provider drains the nodes of this pool, by its own rules.', toLook);
  const found = namedNodes(nodes, observation);
  if (typeof found === 'string') return found;
  const [node] = found;
  const { skipped, podScan, ledger } = rollout.work;
  const isToGo = node && !(node.id in ledger.removed) && (rolesOf(rollout)(node) === 'outdated' || node.id in skipped);
  if (!isToGo) return withWayOut(`This rollout has no drain of ${nodes.join(', ')} ahead.`, toLook);
  const tie = kind === 'force' ? podScan.hard[node.id]?.tie : undefined;
  return tie ? withWayOut(`${node.id} cannot be forced: ${tie.text}.`, thenResume(tie.wayOut, poolName)) : node;
}
