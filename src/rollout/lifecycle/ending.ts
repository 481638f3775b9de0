import { pastBootsAfter } from '../health/boot-timeout.ts';
import type { Outcome } from '../model/phase.ts';
import { type PoolView, providerWritesDefinition } from '../model/pool.ts';
import { counted, lasting } from '../model/wording.ts';
import type { OwnerIntent } from '../revisions/owner-intent.ts';
import { type Change, log, wake } from '../state/effects.ts';
import type { Direction } from '../state/lifecycle.ts';
import type { PoolRecord, Request } from '../state/record.ts';
import { isPartial, type Rollout, summaryOf } from '../state/rollout.ts';

const OUTCOME_OF: Readonly<Record<Direction, Outcome>> = {
  forward: 'succeeded',
  back: 'rolled-back',
  abort: 'aborted',
};

/** Notes what the rollout proved. */
function withProof(record: PoolRecord, rollout: Rollout): PoolRecord {
  const { lifecycle, from, to, work } = rollout;
  if (lifecycle.direction === 'back' && from) {
    return { ...record, good: from, previous: record.previous?.id === from.id ? undefined : record.previous };
  }
  if (lifecycle.direction !== 'forward' || isPartial(rollout)) return record;
  // An empty pool proves nothing.
  const isNewGood =
    record.good?.id !== to.id && work.ledger.desired > 0 && rollout.health.newNodeServed && !lifecycle.unproven;
  return {
    ...record,
    good: isNewGood ? to : record.good,
    previous: isNewGood && from?.id !== to.id ? from : record.previous,
    quarantined: record.quarantined.filter(({ id }) => id !== to.id),
    passedOver: lifecycle.owner.revision === to.id ? undefined : lifecycle.owner.revision,
  };
}

/** The record of a pool whose rollout has ended. */
export function finish(record: PoolRecord, rollout: Rollout, now: number): Change {
  const { lifecycle, from, to, work } = rollout;
  const outcome = OUTCOME_OF[lifecycle.direction];
  const took = lasting(now - rollout.startedAt);
  const reason = lifecycle.reason ?? `${counted(lifecycle.total, 'node')} replaced with ${to.label} in ${took}`;
  const { held } = work.ledger;
  return {
    record: {
      ...withProof(record, rollout),
      rollout: undefined,
      pastBoots: pastBootsAfter(record, rollout),
      marksLeft: lifecycle.withoutCluster === 'remove' || undefined,
      last: { ...summaryOf(rollout), endedAt: now, outcome, reason },
    },
    effects: [
      ...(held > 0 ? [log('note', `the pool keeps ${counted(held, 'extra node')} that could not be drained`)] : []),
      log(outcome, outcome === 'rolled-back' ? `back on ${from?.label} after ${took}, because ${reason}` : reason),
    ],
  };
}

/** Notes which revision an ended rollout has dealt with, so that only a newer one starts another by itself. */
export function withOwnerSeen(
  ended: Change,
  rollout: Rollout,
  owner: OwnerIntent,
  pool: PoolView,
  now: number,
): Change {
  const { record, effects } = ended;
  const { direction } = rollout.lifecycle;
  if (owner.revision.id !== rollout.lifecycle.owner.revision) {
    const look: Request = { id: `${rollout.id}-next`, kind: 'look', by: 'a newer revision', at: now };
    return { record: { ...record, requests: [...record.requests, look] }, effects: [...effects, wake(0)] };
  }
  if (providerWritesDefinition(pool) && direction === 'forward' && owner.revision.id === rollout.from?.id) {
    // `start --to` is how such a pool is upgraded. Its owner has no intent to go back to what it ran before.
    return { record: { ...record, pin: undefined, passedOver: undefined, seen: pool.target }, effects };
  }
  if (isPartial(rollout)) return ended;
  return {
    record: { ...record, seen: providerWritesDefinition(pool) && direction === 'back' ? pool.target : owner.revision },
    effects,
  };
}
