import { portReader } from '../health/reading.ts';
import { roundedUp } from '../model/amount.ts';
import type { Observation } from '../model/observation.ts';
import { isLive } from '../model/pool.ts';
import { counted, withWayOut } from '../model/wording.ts';
import type { PoolRecord } from '../state/record.ts';
import { noNodeAnswers } from './preflight.ts';

// Nodes that are replaced between rollouts, though nothing changed.

export interface Repair {
  readonly due: string[];
  /** Why failing nodes are left alone. */
  readonly withheld?: string | undefined;
}

/** Notes since when each node has failed its health port, and names those whose grace period is over. */
export function dueForRepair(record: PoolRecord, observation: Observation): Repair {
  const { pool, policy, at, cluster } = observation;
  const before = record.ailing;
  record.ailing = {};
  if (!policy.repair || pool.upgrade || pool.traits.repairs) return { due: [] };

  const read = portReader(observation, policy.health);
  const nodes = pool.nodes.filter(({ state }) => state === 'running');
  const failing = nodes.filter((node) => {
    const booting = at - (node.launchedAt ?? at) < policy.health.bootTimeoutMs;
    return read(node).kind === 'fail' && !booting && !cluster?.nodes.get(node.id)?.departing;
  });
  const blind = observation.clusterError ?? noNodeAnswers(observation, policy);
  if (blind !== undefined) return { due: [], withheld: `No node is repaired. ${blind}` };
  if (failing.length > Math.max(1, roundedUp(policy.maxUnhealthy, nodes.length))) {
    const cause = `${failing.length} of ${counted(nodes.length, 'node')} fail together, so the nodes are not the cause, and none is repaired.`;
    return {
      due: [],
      withheld: withWayOut(cause, 'Look for what they share: a zone, the network, a Service that stalls kube-proxy'),
    };
  }

  for (const { id } of failing) record.ailing[id] = before[id] ?? at;
  const { gracePeriodMs, maxAtOnce } = policy.repair;
  const isFree = (guarded: boolean): boolean => !guarded || pool.traits.protection === 'automatic';
  const due = failing.filter((node) => at - (record.ailing[node.id] ?? at) >= gracePeriodMs && isFree(node.protected));
  return { due: due.slice(0, maxAtOnce).map(({ id }) => id) };
}

export function dueForAge({ pool, policy, at }: Observation): string[] {
  const { maxNodeAgeMs } = policy;
  if (maxNodeAgeMs === undefined || pool.upgrade) return [];
  return pool.nodes.filter((node) => isLive(node) && at - (node.launchedAt ?? at) > maxNodeAgeMs).map(({ id }) => id);
}
