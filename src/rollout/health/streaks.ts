import { type HealthPolicy, MINUTE_MS } from '../model/policy.ts';
import type { PoolNode } from '../model/pool.ts';
import type { NodeHistory } from '../state/health.ts';
import type { Role } from '../state/roles.ts';
import type { Rollout } from '../state/rollout.ts';
import { allowedBootMs } from './boot-timeout.ts';
import type { Reading } from './reading.ts';

// One reading decides nothing: a node's health is its readings in a row.

/** `suspect`: it fails, and not yet for `unhealthyAfter` probes. */
export type Health = 'booting' | 'healthy' | 'suspect' | 'unhealthy' | 'unknown';

/**
 * Gives what is known of a node so far. A new node is booting until it has been healthy once. Its clock starts at its
 * launch if that fell since our last look, a minute ago at most. Otherwise it starts now: it comes from a warm pool.
 */
export function historyReader(rollout: Rollout, now: number): (node: PoolNode, role: Role) => NodeHistory | undefined {
  const { health, policy, startedAt } = rollout;
  const allowedMs = allowedBootMs(rollout);
  const booted = new Set(health.booted);
  return ({ id, launchedAt = now }, role) => {
    const known = health.nodes[id];
    if (known?.wasHealthy === false && known.allowedMs !== allowedMs) return { ...known, allowedMs };
    if (known || role !== 'new' || booted.has(id)) return known;
    const isFresh = launchedAt >= Math.max(startedAt, now - MINUTE_MS - policy.health.intervalMs);
    const since = isFresh ? Math.min(now, launchedAt) : now;
    return { since, wasHealthy: false, streak: 0, countedAt: 0, allowedMs };
  };
}

export function isOverdue({ since, wasHealthy, allowedMs }: NodeHistory, policy: HealthPolicy, at: number): boolean {
  return !wasHealthy && at - since > (allowedMs ?? policy.bootTimeoutMs);
}

function whileBooting(
  before: NodeHistory,
  reading: Reading,
  policy: HealthPolicy,
  at: number,
  lagMs: number,
): [Health, NodeHistory] {
  const failedLateAt = isOverdue(before, policy, before.failingSince ?? before.since) ? before.failingSince : undefined;
  if (reading.kind === 'pass') {
    if (before.streak > 0 && at - before.countedAt < policy.intervalMs) return ['booting', before];
    const streak = Math.max(0, before.streak) + 1;
    const history = { since: before.since, streak, countedAt: at };
    if (streak >= policy.healthyAfter) return ['healthy', { ...history, wasHealthy: true }];
    return ['booting', { ...history, wasHealthy: false, failingSince: failedLateAt, allowedMs: before.allowedMs }];
  }
  const isLate = isOverdue(before, policy, at);
  const history = { ...before, streak: 0, detail: reading.detail, failingSince: failedLateAt };
  if (reading.kind === 'unknown') {
    const isFirstSight = before.countedAt === 0 && before.detail === undefined;
    return [isLate && !isFirstSight ? 'unknown' : 'booting', history];
  }
  const failingSince = failedLateAt ?? (reading.detail === before.detail ? before.failingSince : undefined) ?? at;
  const hasFailed = (isLate && at - failingSince > lagMs) || reading.decisive || reading.certain;
  return [hasFailed ? 'unhealthy' : 'booting', { ...history, failingSince }];
}

/**
 * A node's health after one more reading, and what to remember of it. A failure counts only by a read of the pool from
 * over `lagMs` after it began, which would show a machine that the cloud has taken away.
 */
export function healthAfter(
  before: NodeHistory | undefined,
  reading: Reading,
  policy: HealthPolicy,
  at: number,
  lagMs: number,
): [Health, NodeHistory | undefined] {
  if (before && !before.wasHealthy) return whileBooting(before, reading, policy, at, lagMs);
  if (reading.kind !== 'fail') return [reading.kind === 'pass' ? 'healthy' : 'unknown', undefined];

  const failures = Math.max(0, -(before?.streak ?? 0));
  const since = before && failures > 0 ? before.since : at;
  const due = at - (before?.countedAt ?? 0) >= policy.intervalMs;
  const counts = failures === 0 || (failures < policy.unhealthyAfter && due);
  const history = counts
    ? { since, wasHealthy: true, streak: -failures - 1, countedAt: at, detail: reading.detail }
    : before;
  const hasFailed = failures + Number(counts) >= policy.unhealthyAfter && at - since > lagMs;
  return [hasFailed || reading.decisive ? 'unhealthy' : 'suspect', history];
}
