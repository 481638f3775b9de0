import { portReader } from '../health/reading.ts';
import { roundedUp } from '../model/amount.ts';
import type { ById } from '../model/by-id.ts';
import { isLive, type PoolNode, type Revision } from '../model/pool.ts';
import { counted, withWayOut } from '../model/wording.ts';
import { goodToLaunch } from '../revisions/known-good.ts';
import type { Start } from './events.ts';
import { noNodeAnswers } from './preflight.ts';
import type { IdleInput } from './starts.ts';

// Nodes that are replaced between rollouts, though nothing changed: by `repair`, and by `maxNodeAge`.

interface FailingNodes {
  readonly failingSince: ById<number>;
  /** Those whose grace period is over. */
  readonly due: readonly string[];
  /** Why failing nodes are left alone. */
  readonly withheld?: string | undefined;
}

function failingNodes({ record, observation }: IdleInput): FailingNodes {
  const { pool, policy, at, cluster } = observation;
  const none = { failingSince: {}, due: [] };
  if (!policy.repair || pool.upgrade || pool.traits.repairs) return none;
  const blind = observation.clusterError ?? noNodeAnswers(observation, policy);
  if (blind !== undefined) return { ...none, withheld: `No node is repaired. ${blind}` };

  const read = portReader(observation, policy.health);
  const nodes = pool.nodes.filter(({ state }) => state === 'running');
  const failing = nodes.filter((node) => {
    const booting = at - (node.launchedAt ?? at) < policy.health.bootTimeoutMs;
    return read(node).kind === 'fail' && !booting && !cluster?.nodes.get(node.id)?.departing;
  });
  if (failing.length > Math.max(1, roundedUp(policy.maxUnhealthy, nodes.length))) {
    const cause = `${failing.length} of ${counted(nodes.length, 'node')} fail together, so the nodes are not the cause, and none is repaired.`;
    return {
      ...none,
      withheld: withWayOut(cause, 'Look for what they share: a zone, the network, a Service that stalls kube-proxy'),
    };
  }

  const { gracePeriodMs, maxAtOnce } = policy.repair;
  const since = ({ id }: PoolNode): number => record.failingSince[id] ?? at;
  const isFree = (node: PoolNode): boolean => !node.protected || pool.traits.protection === 'automatic';
  const due = failing.filter((node) => at - since(node) >= gracePeriodMs && isFree(node));
  return {
    failingSince: Object.fromEntries(failing.map((node) => [node.id, since(node)])),
    due: due.slice(0, maxAtOnce).map(({ id }) => id),
  };
}

/**
 * With them go the nodes that an abort may have left of another revision, if that is quarantined or they fail. A dead
 * one would use up `maxUnavailable`.
 */
function agedNodes({ record, observation }: IdleInput): string[] {
  const { pool, policy, at } = observation;
  const { maxNodeAgeMs } = policy;
  if (maxNodeAgeMs === undefined || !policy.automatic || pool.upgrade) return [];
  const live = pool.nodes.filter(isLive);
  const isAged = ({ launchedAt = at }: PoolNode): boolean => at - launchedAt > maxNodeAgeMs;
  const portOf = portReader(observation, policy.health);
  const isBad = (node: PoolNode): boolean =>
    node.revision !== record.good?.id &&
    (portOf(node).kind === 'fail' || record.quarantined.some(({ id }) => id === node.revision));
  return live.some(isAged) ? live.filter((node) => isAged(node) || isBad(node)).map(({ id }) => id) : [];
}

export interface Replacements {
  readonly failingSince: ById<number>;
  readonly start?: Start | undefined;
  /** Why nodes that are due are left alone. */
  readonly withheld?: string | undefined;
}

/**
 * Both replace with last known good, and with nothing else. Where the pool launches another revision (`resting`), which
 * waits for a person or a window, a repair pins the pool for as long as it takes. Old age can wait with it.
 */
export function dueReplacements(input: IdleInput, resting: Revision, by: string): Replacements {
  const { record, observation } = input;
  const { failingSince, due, withheld } = failingNodes(input);
  const aged = agedNodes(input);
  if (due.length === 0 && aged.length === 0) return { failingSince, withheld };

  const good = goodToLaunch(record, observation, resting);
  const withhold = (cause: string): Replacements => ({
    failingSince,
    withheld: withWayOut(cause, `To roll out ${resting.label}, run: noderoll start ${record.pool}`),
  });
  const [cause, toReplace] = due.length > 0 ? (['repair', due] as const) : (['age', aged] as const);
  if (good?.id === resting.id) return { failingSince, start: { cause, by, from: good, to: resting, toReplace } };
  if (cause === 'age')
    return withhold(
      `No node is replaced for maxNodeAge: the pool launches ${resting.label}, which is not known to be good.`,
    );

  const unlaunchable = good?.source === null ? `${good.label} cannot be launched again` : undefined;
  const obstacle = unlaunchable ?? (good?.id === record.good?.id ? observation.wayBack?.obstacle : undefined);
  if (good && obstacle === undefined) return { failingSince, start: { cause, by, from: good, to: good, toReplace } };
  return withhold(
    `No node is repaired: ${resting.label} is not known to be good, and ${obstacle ?? 'no good revision is on record'}.`,
  );
}
