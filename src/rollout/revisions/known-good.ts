import { takesPods } from '../health/fitness.ts';
import { portReader, readingOf } from '../health/reading.ts';
import type { Observation } from '../model/observation.ts';
import { isLive, outdatedNodes, type PoolNode, type PoolView, type Revision } from '../model/pool.ts';
import type { PoolRecord } from '../state/record.ts';

export function healthyNodes(observation: Observation): PoolNode[] {
  const portOf = portReader(observation, observation.policy.health);
  return observation.pool.nodes.filter(
    (node) => isLive(node) && readingOf(node, portOf(node), observation, false).kind === 'pass',
  );
}

/** Whether a revision that came to the pool with no rollout shows what the gates would ask of a new node. */
function passesGates(observation: Observation, revision: string): boolean {
  // Only a rollout runs the smoke test.
  if (observation.policy.health.smokeTest) return false;
  const portOf = portReader(observation, observation.policy.health);
  const passes = (node: PoolNode): boolean => {
    const kube = observation.cluster?.nodes.get(node.id);
    if (!isLive(node) || node.revision !== revision || (kube && !takesPods(kube))) return false;
    return readingOf(node, portOf(node), observation, true).kind === 'pass';
  };
  return (
    observation.pool.nodes.some(passes) && [...observation.checks.values()].every(({ verdict }) => verdict === 'pass')
  );
}

/** For a revision that is to be called good with no rollout, one node that passes is not enough while another fails. */
export function passesEverywhere(observation: Observation, revision: string): boolean {
  const portOf = portReader(observation, observation.policy.health);
  const fails = (node: PoolNode): boolean =>
    node.state === 'running' && node.revision === revision && portOf(node).kind === 'fail';
  return passesGates(observation, revision) && !observation.pool.nodes.some(fails);
}

/** The one on record while nodes run it, or else the commonest among these nodes. */
function lastKnownGood(
  record: PoolRecord,
  pool: PoolView,
  nodes: readonly PoolNode[],
  target: string,
): Revision | undefined {
  const counts = new Map<string, number>();
  for (const { revision } of nodes) counts.set(revision, (counts.get(revision) ?? 0) + 1);
  if (record.good && counts.has(record.good.id)) return record.good;
  const isCandidate = (id: string): boolean => id !== target && !record.quarantined.some((entry) => entry.id === id);
  const [[id] = []] = [...counts].filter(([id]) => isCandidate(id)).sort((a, b) => b[1] - a[1]);
  if (id === undefined)
    return counts.has(target) && counts.size === 1 && pool.target.id === target ? pool.target : record.good;
  const copies = [record.seen, record.previous, ...pool.revisions].filter((revision) => revision?.id === id);
  return (
    copies.find((copy) => copy?.source !== null) ??
    copies[0] ?? { id, label: 'a revision that can no longer be read', facts: {}, source: null }
  );
}

/** Where a rollout to `to` would go back to. What the nodes run replaces the one on record only if it works. */
export function wayBackFrom(record: PoolRecord, observation: Observation, to: Revision): Revision | undefined {
  const { pool } = observation;
  const healthy = healthyNodes(observation);
  const found = lastKnownGood(record, pool, healthy.length > 0 ? healthy : pool.nodes.filter(isLive), to.id);
  if (!found || !record.good) return found;
  // A revision is not its own way back just because the last nodes of another are unhealthy.
  const isOnlyTheTarget = found.id === to.id && outdatedNodes(pool, to).length > 0;
  return isOnlyTheTarget || !passesGates(observation, found.id) ? record.good : found;
}

/** What single nodes are replaced with. A scale-out may have launched `resting`, which proves nothing while last known good has a node. */
export function goodToLaunch(record: PoolRecord, observation: Observation, resting: Revision): Revision | undefined {
  const runsGood = observation.pool.nodes.some((node) => isLive(node) && node.revision === record.good?.id);
  return runsGood ? record.good : wayBackFrom(record, observation, resting);
}

/** Takes note of a pool as it is. Drift that is there already waits for a person. */
export function adopt(record: PoolRecord, pool: PoolView, healthy: readonly PoolNode[]): PoolRecord {
  const good = record.good ?? lastKnownGood(record, pool, healthy, pool.target.id);
  return { ...record, good, seen: record.seen ?? pool.target };
}

/** Where `rollback` on an idle pool goes. */
export function rollbackDestination(record: PoolRecord, target: Revision): Revision | undefined {
  return record.good?.id === target.id ? record.previous : record.good;
}
