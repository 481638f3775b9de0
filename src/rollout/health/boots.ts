import type { HealthPolicy } from '../model/policy.ts';
import type { PoolView } from '../model/pool.ts';
import { lasting } from '../model/wording.ts';
import { type Effect, log, wake } from '../state/effects.ts';
import type { Durations, HealthState, NodeHistory } from '../state/health.ts';
import type { Rollout } from '../state/rollout.ts';
import type { AssessedNode } from './assess.ts';
import { MOST_BOOTS } from './boot-timeout.ts';
import { isOverdue } from './streaks.ts';

/** The journal's lines for new nodes that were first seen or became healthy, and the boot times with theirs added. */
export function bootsOf(
  { health, lifecycle }: Rollout,
  nodes: readonly AssessedNode[],
  now: number,
): { times: Durations; latestMs: HealthState['bootsMs']; effects: Effect[] } {
  const effects: Effect[] = [];
  let times = health.boots;
  let latestMs = health.bootsMs;
  for (const { node, role, history, reading, health: state } of nodes) {
    if (role !== 'new' || !history) continue;
    const before = health.nodes[node.id];
    const wasThere = (node.launchedAt ?? Number.POSITIVE_INFINITY) <= lifecycle.newestLaunchAt;
    if (!before && !history.wasHealthy && !(wasThere && reading.kind === 'pass'))
      effects.push(log('launched', `in ${node.zone}`, node.id));
    if (state !== 'healthy') continue;
    effects.push(log('healthy', `after ${lasting(now - history.since)}`, node.id));
    if (!before || wasThere) continue;
    times = { count: times.count + 1, totalMs: times.totalMs + now - history.since };
    if (!before.wasHealthy) latestMs = [...(latestMs ?? []), now - history.since].slice(-MOST_BOOTS);
  }
  return { times, latestMs, effects };
}

/** What to remember of each node: its history while it boots or fails, and from then on only that it has booted. */
export function memoryOfNodes(
  { health, work }: Rollout,
  nodes: readonly AssessedNode[],
  { traits, nodes: listed }: PoolView,
  now: number,
): Pick<HealthState, 'nodes' | 'booted'> {
  const histories: Record<string, NodeHistory> = {};
  // A stale read may leave out a young node; forgetting it would start its boot over.
  for (const [id, history] of Object.entries(health.nodes)) {
    if (!history.wasHealthy && now - history.since < traits.lagMs && !(id in work.ledger.removed))
      histories[id] = history;
  }
  // Nor does one boot again that a read shows as leaving, and a stale one after it as running.
  const known = new Set(health.booted);
  const booted = new Set(listed.flatMap(({ id }) => (known.has(id) && !(id in work.ledger.removed) ? [id] : [])));
  for (const { node, role, history, health: state } of nodes) {
    if (history && state !== 'healthy') histories[node.id] = history;
    else delete histories[node.id];
    if (role === 'new' && history?.wasHealthy !== false) booted.add(node.id);
  }
  return { nodes: histories, booted: [...booted] };
}

/** It has failed past its `bootTimeout`, and only a read that would show its machine gone is still to come. */
export function awaitsSecondLook({ health, history }: AssessedNode, policy: HealthPolicy, now: number): boolean {
  return (
    health === 'booting' &&
    history?.failingSince !== undefined &&
    history.streak === 0 &&
    isOverdue(history, policy, now)
  );
}

/** While a node's streak is being counted, the next probe comes as soon as it would count. */
export function nextProbes(
  { policy }: Rollout,
  nodes: readonly AssessedNode[],
  { traits }: PoolView,
  now: number,
): Effect[] {
  const { intervalMs, unhealthyAfter } = policy.health;
  return nodes.flatMap((one) => {
    const { health, history } = one;
    if (awaitsSecondLook(one, policy.health, now)) return [wake(traits.lagMs + 1)];
    if (!history || !(health === 'suspect' || (health === 'booting' && history.streak > 0))) return [];
    const dueAt = -history.streak >= unhealthyAfter ? history.since + traits.lagMs + 1 : history.countedAt + intervalMs;
    return [wake(Math.max(1, dueAt - now))];
  });
}
