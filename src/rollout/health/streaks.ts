import type { HealthPolicy } from '../model/policy.ts';
import type { PoolNode } from '../model/pool.ts';
import type { NodeHistory } from '../state/health.ts';
import type { Role } from '../state/roles.ts';
import type { Rollout } from '../state/rollout.ts';
import type { Reading } from './reading.ts';

// One reading decides nothing: a node's health is its readings in a row.

/** `suspect`: it fails, and not yet for `unhealthyAfter` probes. */
export type Health = 'booting' | 'healthy' | 'suspect' | 'unhealthy' | 'unknown';

/** A new node has a history from its launch. One that is older than `bootTimeout` at first sight is past booting. */
export function historyBefore(rollout: Rollout, node: PoolNode, role: Role, now: number): NodeHistory | undefined {
  const known = rollout.health.nodes[node.id];
  if (known || role !== 'new') return known;
  const since = Math.min(node.launchedAt ?? now, now);
  const young = now - since <= rollout.policy.health.bootTimeoutMs || node.state === 'starting';
  return young ? { since, wasHealthy: false, streak: 0, countedAt: 0 } : undefined;
}

function whileBooting(before: NodeHistory, reading: Reading, policy: HealthPolicy, at: number): [Health, NodeHistory] {
  if (reading.kind === 'pass') {
    if (before.streak > 0 && at - before.countedAt < policy.intervalMs) return ['booting', before];
    const streak = before.streak + 1;
    const wasHealthy = streak >= policy.healthyAfter;
    return [wasHealthy ? 'healthy' : 'booting', { since: before.since, wasHealthy, streak, countedAt: at }];
  }
  const overdue = at - before.since > policy.bootTimeoutMs;
  const history = { ...before, streak: 0, detail: reading.detail };
  if (reading.kind === 'unknown') return [overdue ? 'unknown' : 'booting', history];
  return [overdue || reading.decisive ? 'unhealthy' : 'booting', history];
}

/** A node's health after one more reading, and what to remember of it. */
export function healthAfter(
  node: PoolNode,
  before: NodeHistory | undefined,
  reading: Reading,
  policy: HealthPolicy,
  at: number,
): [Health, NodeHistory | undefined] {
  if (before && !before.wasHealthy) return whileBooting(before, reading, policy, at);
  const since = before?.since ?? node.launchedAt ?? at;
  if (reading.kind !== 'fail') {
    // Forgotten too early, it would be taken for a booting node again.
    const remembered = before && (node.launchedAt === undefined || at - since <= 2 * policy.bootTimeoutMs);
    const recovered = before && before.streak < 0 ? { since, wasHealthy: true, streak: 0, countedAt: at } : before;
    return [reading.kind === 'pass' ? 'healthy' : 'unknown', remembered ? recovered : undefined];
  }
  const failures = Math.max(0, -(before?.streak ?? 0));
  const due = at - (before?.countedAt ?? 0) >= policy.intervalMs;
  const counts = failures === 0 || (failures < policy.unhealthyAfter && due);
  const history = counts
    ? { since, wasHealthy: true, streak: -failures - 1, countedAt: at, detail: reading.detail }
    : before;
  return [failures + Number(counts) >= policy.unhealthyAfter || reading.decisive ? 'unhealthy' : 'suspect', history];
}
