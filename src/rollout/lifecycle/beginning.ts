import { isLive, type Revision } from '../model/pool.ts';
import { counted } from '../model/wording.ts';
import { countByZone, isEven } from '../model/zones.ts';
import { guardedPolicy } from '../planner/nodes/control-plane.ts';
import { strategyOf } from '../planner/nodes/strategies.ts';
import type { PoolRecord } from '../state/record.ts';
import type { Rollout } from '../state/rollout.ts';
import type { LifecycleEvent, Start } from './events.ts';

/** Such as `20260105-090000-3`: the time in UTC, and the pool's count of rollouts. */
function idOf(record: PoolRecord, now: number): string {
  const stamp = new Date(now).toISOString().replace(/[-:]|\.\d+Z$/g, '');
  return `${stamp.replace('T', '-')}-${record.rollouts + 1}`;
}

/** A rollout that has done nothing. Any revision but last known good is on trial, whatever started it. */
export function blankRollout(
  record: PoolRecord,
  event: Extract<LifecycleEvent, { kind: 'start' }>,
  now: number,
): Rollout {
  const { cause, by, from, to, forced = false } = event.start;
  const { pool, fleet, at, location, cluster } = event.observation;
  const policy = guardedPolicy(event.observation.policy, cluster);
  const live = pool.nodes.filter(isLive).map((node) => ({ node }));
  const none = { count: 0, totalMs: 0 };
  return {
    id: idOf(record, now),
    ...{ cause, by, startedAt: now, policy, forced, from, to },
    location,
    cluster: cluster && { name: cluster.name, server: cluster.server },
    evenZones: pool.traits.rebalances && isEven(countByZone(pool.zones, live)),
    lifecycle: {
      direction: 'forward',
      stage: 'replace',
      halts: [],
      onTrial: to.id === from?.id ? [] : [to.id],
      owner: { revision: event.owner.id, readAt: at },
      wayBack: { checked: false },
      fleetPausedBy: fleet.pausedBy,
      newestLaunchAt: 0,
      total: 0,
      approved: false,
      nodesPassed: 0,
      checkpointsPassed: 0,
      waitedMs: 0,
    },
    health: { nodes: {}, failed: {}, failures: 0, checks: {}, newNodeServed: false, boots: none },
    work: {
      // The next read may be older than this one.
      ledger: { desired: pool.desired, held: 0, changedAt: pool.upgrade ? 0 : at, removed: {} },
      undo: { settings: {}, changedAt: 0 },
      drains: {},
      drainTimes: none,
      toReplace: [],
      emptied: [],
      skipped: {},
      podScan: { cursor: '', hard: {} },
      rebalanced: 0,
      wrongRevisionDrains: 0,
      changedPool: false,
      operations: [],
      lastWriteAt: 0,
    },
    progress: { phase: 'preflight', done: 0, total: 0, slots: strategyOf(policy, pool.desired).slots },
  };
}

/** What the start of a rollout changes in the rest of the record. */
export function recordAtStart(before: PoolRecord, { cause, from }: Start): PoolRecord {
  const record = { ...before, rollouts: before.rollouts + 1, failingSince: {}, notices: [], marksLeft: undefined };
  if (cause !== 'rollback') return { ...record, good: from ?? record.good };
  // From here on the revision is quarantined, so an abort must not take it for the good one.
  return record.previous?.id === from?.id ? { ...record, good: from, previous: undefined } : record;
}

/** The first line of a rollout's story. */
export function openingOf({ cause, by, from, to, lifecycle }: Rollout, owner: Revision): string {
  const nodes = counted(lifecycle.total, 'node');
  switch (cause) {
    case 'change':
      return `${nodes} from ${from?.label ?? 'an unknown revision'} to ${to.label}, by ${by}`;
    case 'rollback':
      return `${nodes} from ${to.label} back to ${from?.label}, by ${by}`;
    case 'refresh':
      return `${nodes} afresh with ${to.label}, by ${by}`;
    case 'nodes':
      return `${nodes} afresh with ${to.label}, named by ${by}`;
    case 'age':
      return `${nodes} past maxNodeAge`;
    case 'repair':
      return `repair of ${nodes}${owner.id === to.id ? '' : ` with ${to.label}, since ${owner.label} is not known to be good`}`;
  }
}
