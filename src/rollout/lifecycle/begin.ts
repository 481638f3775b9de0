import type { Observation } from '../model/observation.ts';
import { isLive, type Revision } from '../model/pool.ts';
import { counted } from '../model/wording.ts';
import { countByZone, isEven } from '../model/zones.ts';
import { strategyOf } from '../planner/nodes/strategies.ts';
import type { OwnerIntent } from '../revisions/pin.ts';
import type { Proposal } from '../state/effects.ts';
import type { Cause, PoolRecord, Rollout } from '../state/record.ts';
import { beginLeg, newLeg } from './transition.ts';

export interface Intent {
  readonly cause: Cause;
  readonly by: string;
  readonly from: Revision | undefined;
  readonly to: Revision;
  readonly forced?: boolean | undefined;
  /** Nodes to replace whatever their revision. */
  readonly condemned?: string[];
}

function opening({ cause, by, from, to, leg }: Rollout): string {
  const nodes = counted(leg.total, 'node');
  switch (cause) {
    case 'change':
      return `${nodes} from ${from?.label ?? 'an unknown revision'} to ${to.label}, by ${by}`;
    case 'rollback':
      return `${nodes} from ${to.label} back to ${from?.label}, by ${by}`;
    case 'refresh':
      return `${nodes} afresh with ${to.label}, by ${by}`;
    case 'age':
      return `${nodes} past maxNodeAge`;
    case 'repair':
      return `repair of ${nodes}`;
  }
}

/** Records a new rollout. It changes nothing yet: the next step checks the way back first. */
export function begin(
  record: PoolRecord,
  intent: Intent,
  owner: OwnerIntent,
  observation: Observation,
  out: Proposal,
): Rollout {
  const { pool, policy, at } = observation;
  const { cause, by, from, to } = intent;
  const live = pool.nodes.filter(isLive).map((node) => ({ node }));
  const onTrial = cause !== 'repair' && cause !== 'age' && to.id !== from?.id;
  record.rollouts += 1;
  const rollout: Rollout = {
    id: `${new Date(out.now)
      .toISOString()
      .replace(/[-:]|\.\d+Z$/g, '')
      .replace('T', '-')}-${record.rollouts}`,
    cause,
    by,
    startedAt: out.now,
    policy,
    forced: intent.forced === true,
    from,
    to,
    wanted: owner.revision.id,
    wishedAt: at,
    tried: onTrial ? [to.id] : [],
    wayBack: { checked: false },
    evenZones: pool.traits.rebalances && isEven(countByZone(pool.zones, live)),
    leg: newLeg('forward', 'replace', 0),
    ledger: { desired: pool.desired, held: 0, changedAt: 0, removed: {} },
    undo: { settings: {}, changedAt: 0 },
    watch: {},
    drains: {},
    checks: {},
    operations: [],
    lastWriteAt: 0,
    timings: { boots: 0, bootMs: 0, drains: 0, drainMs: 0, waitedMs: 0 },
    progress: { phase: 'preflight', done: 0, total: 0, slots: strategyOf(policy, pool.desired).slots },
  };
  beginLeg(
    rollout,
    cause === 'rollback' ? 'back' : 'forward',
    pool,
    cause === 'rollback' ? `${by} asked for it` : undefined,
    intent.condemned,
  );
  record.rollout = rollout;
  record.ailing = {};
  record.told = undefined;
  if (cause === 'change' || cause === 'refresh') record.good = from ?? record.good;
  // From here on the revision is quarantined, so an abort must not take it for the good one.
  if (cause === 'rollback' && record.previous?.id === from?.id) [record.good, record.previous] = [from, undefined];
  out.say('started', opening(rollout));
  out.wake(0);
  return rollout;
}
