import { isLive, type PoolNode, type PoolView, type Revision } from '../model/pool.ts';
import type { Rollout } from './record.ts';

export type Role =
  /** To be replaced. */
  | 'outdated'
  /** New in this leg, so its health decides. */
  | 'fresh'
  /** Was there before, and stays. */
  | 'unchanged';

/** The revision that the present leg brings the pool to. */
export function goalOf(rollout: Rollout): Revision {
  return rollout.leg.kind === 'back' && rollout.from ? rollout.from : rollout.to;
}

/** Repair and `maxNodeAge` replace the nodes that they name, and leave any drift to a person. */
export function isPartial(rollout: Rollout): boolean {
  return rollout.cause === 'repair' || rollout.cause === 'age';
}

export function isWrongRevision(rollout: Rollout, revision: string): boolean {
  if (rollout.leg.kind === 'abort' || isPartial(rollout)) return false;
  return rollout.leg.kind === 'back' ? rollout.tried.includes(revision) : revision !== rollout.to.id;
}

/** Of a revision on trial, or failed in this leg. */
export function isOnTrial({ tried, leg }: Rollout, { id, revision }: PoolNode): boolean {
  return tried.includes(revision) || id in leg.failed;
}

export function rolesOf(rollout: Rollout): (node: PoolNode) => Role {
  const { leg, drains, tried } = rollout;
  const condemned = new Set(leg.condemned);
  return ({ id, revision, launchedAt }) => {
    if (isWrongRevision(rollout, revision) || condemned.has(id) || id in leg.failed || id in drains) return 'outdated';
    return tried.includes(revision) || launchedAt === undefined || launchedAt > leg.cutoff ? 'fresh' : 'unchanged';
  };
}

/** The nodes that count: a read may still list one that we have deleted. */
export function presentNodes(rollout: Rollout | undefined, pool: PoolView): PoolNode[] {
  return pool.nodes.filter((node) => isLive(node) && !(rollout && node.id in rollout.ledger.removed));
}
