import { isLive, type PoolNode } from '../model/pool.ts';
import { isPartial, isTrial, type Rollout } from './rollout.ts';

export type Role =
  /** To be replaced. */
  | 'outdated'
  /** Brought by this direction of the rollout, so its health decides. */
  | 'new'
  /** Was there before, and stays. */
  | 'unchanged';

export function isWrongRevision(rollout: Rollout, revision: string): boolean {
  switch (rollout.lifecycle.direction) {
    case 'forward':
      return !isPartial(rollout) && revision !== rollout.to.id;
    case 'back':
      return rollout.lifecycle.onTrial.includes(revision);
    case 'abort':
      return false;
  }
}

/** Of a revision on trial, or failed in this direction. */
export function isOnTrial({ lifecycle, health }: Rollout, { id, revision }: PoolNode): boolean {
  return lifecycle.onTrial.includes(revision) || id in health.failed;
}

export function rolesOf(rollout: Rollout): (node: PoolNode) => Role {
  const { lifecycle, health, work } = rollout;
  const toReplace = new Set(work.toReplace);
  const before = lifecycle.nodesBefore && new Set(lifecycle.nodesBefore);
  return ({ id, revision, launchedAt }) => {
    if (isWrongRevision(rollout, revision) || toReplace.has(id) || id in health.failed || id in work.drains)
      return 'outdated';
    const launchedSince =
      launchedAt === undefined || launchedAt > lifecycle.newestLaunchAt || before?.has(id) === false;
    return launchedSince || lifecycle.onTrial.includes(revision) ? 'new' : 'unchanged';
  };
}

/** The nodes that count: a read may still list one that we have deleted. */
export function presentNodes({ work }: Rollout, nodes: readonly PoolNode[]): PoolNode[] {
  return nodes.filter((node) => isLive(node) && !(node.id in work.ledger.removed));
}

/**
 * Whether its failure counts. A new node does not stop being evidence because it is being drained. One that was never
 * new, as when `--refresh` found it booting, was given no time to boot.
 */
export function isEvidence(rollout: Rollout, node: PoolNode, role: Role): boolean {
  if (role === 'new') return true;
  const triesIt = rollout.lifecycle.direction === 'forward' && isTrial(rollout) && node.revision === rollout.to.id;
  const { failed, booted = [], nodes } = rollout.health;
  if (!triesIt || !(node.id in rollout.work.drains) || node.id in failed) return false;
  return nodes[node.id]?.wasHealthy === false || booted.includes(node.id);
}
