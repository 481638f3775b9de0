import { canonical } from '../model/json.ts';
import type { Observation } from '../model/observation.ts';
import type { PoolView, Revision } from '../model/pool.ts';
import { type Effect, log, type WriteAllowance, wake, writeAllowanceOf, writePool } from '../state/effects.ts';
import { reflects } from '../state/ledger.ts';
import type { Pin, PoolRecord } from '../state/record.ts';
import type { OwnerIntent } from './owner-intent.ts';
import { whyForbidden } from './quarantine.ts';

export interface PinPlan {
  readonly pin: Pin | undefined;
  /** `in-place`: the pool launches the revision. `pending`: a write is due, or no read has shown it yet. */
  readonly state: 'in-place' | 'pending';
  /** A write among them is the first of its step, and so is sent. */
  readonly effects: readonly Effect[];
}

/** What the pin planner goes by. On a supervised pool it only keeps the books: the provider's upgrade sets the definition. */
interface PinInput {
  readonly pin: Pin | undefined;
  readonly owner: OwnerIntent;
  readonly pool: PoolView;
  readonly supervised: boolean;
  /** The read is late enough to show our last write of the definition. */
  readonly current: boolean;
  readonly allowance: WriteAllowance;
  readonly now: number;
}

/** Gives the pool its owner's definition back. The pin is forgotten only once a read shows that. */
function unpin({ pin, owner, supervised, current, allowance, now }: PinInput): PinPlan {
  if (!pin) return { pin, state: 'in-place', effects: [] };
  if (owner.pinned && supervised) return { pin, state: 'in-place', effects: [] };
  if (!current) return { pin, state: 'pending', effects: [] };
  if (!owner.pinned) {
    const text = `the pool follows its own definition again, which launches ${owner.revision.label}`;
    return { pin: undefined, state: 'in-place', effects: [log('unpinned', text)] };
  }
  if (allowance.writes === 0) return { pin, state: 'pending', effects: [wake(allowance.retryInMs)] };
  const effects = [writePool({ kind: 'point', definition: owner.definition })];
  return { pin: { ...pin, changedAt: now }, state: 'pending', effects };
}

/** `because` is told to a person, once. */
function pinTo(revision: Revision, because: string | undefined, input: PinInput): PinPlan {
  const { pin, owner, pool, supervised, current, allowance, now } = input;
  if (pin && owner.pinned && pool.target.id === revision.id) {
    const firstSight = current && pin.seenAs === undefined;
    const seen = firstSight ? { ...pin, revisions: [revision.id], seenAs: canonical(pool.definition) } : pin;
    return { pin: seen, state: 'in-place', effects: [] };
  }
  const state = supervised ? 'in-place' : 'pending';
  const alreadySent = pin?.revisions.at(-1) === revision.id && pin.seenAs === undefined;
  if (alreadySent && (!current || supervised)) return { pin, state, effects: [] };
  if (!supervised && allowance.writes === 0) return { pin, state, effects: [wake(allowance.retryInMs)] };

  const revisions = [...(owner.pinned ? [pool.target.id] : []), revision.id];
  return {
    pin: { revisions, label: revision.label, definition: owner.definition, changedAt: now },
    state,
    effects: [
      ...(supervised ? [] : [writePool({ kind: 'pin', revision })]),
      ...(because && !alreadySent ? [log('pinned', `pinned to ${revision.label}, because ${because}`)] : []),
    ],
  };
}

/** Makes the pool launch `revision`: by its owner's own definition if that gives it, and by a pin if not. */
export function planPin(
  record: PoolRecord,
  owner: OwnerIntent,
  revision: Revision,
  { pool, at, fleet }: Pick<Observation, 'pool' | 'at' | 'fleet'>,
  now: number,
): PinPlan {
  const { pin } = record;
  const current = !pin || reflects(pool, at, pin.changedAt);
  const allowance = writeAllowanceOf(record, pool, now);
  const input = { pin, owner, pool, supervised: pool.upgrade !== undefined, current, allowance, now };
  if (revision.id === owner.revision.id) return unpin(input);
  return pinTo(revision, whyForbidden(record, owner.revision, fleet), input);
}
