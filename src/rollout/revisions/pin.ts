import { canonical } from '../model/json.ts';
import type { Observation } from '../model/observation.ts';
import { MINUTE_MS } from '../model/policy.ts';
import { type PoolView, providerWritesDefinition, type Revision } from '../model/pool.ts';
import { lasting } from '../model/wording.ts';
import { type Effect, log, wake, writePool } from '../state/effects.ts';
import { reflects } from '../state/ledger.ts';
import type { Pin, PoolRecord } from '../state/record.ts';
import { type WriteAllowance, writeAllowanceOf } from '../state/write-rate.ts';
import type { OwnerIntent } from './owner-intent.ts';
import { whyForbidden } from './quarantine.ts';

const MOST_UNSEEN = 5;
const UNSEEN_FOR_MS = 2 * MINUTE_MS;
/** In place of a revision's id, for a write of the owner's own definition. */
const OWNERS = 'owner';

export interface PinPlan {
  readonly pin: Pin | undefined;
  /** `in-place`: the pool launches the revision. `pending`: a write is due, or no read has shown it yet. */
  readonly state: 'in-place' | 'pending';
  /** A write among them is the first of its step, and so is sent. */
  readonly effects: readonly Effect[];
  /** Set once the write has been sent often enough in vain. It names the write and its answer. */
  readonly stuck?: string | undefined;
}

/** What the pin planner goes by. On a supervised pool it mostly keeps the books: the provider's upgrade sets the definition. */
interface PinInput {
  readonly record: PoolRecord;
  readonly owner: OwnerIntent;
  readonly pool: PoolView;
  /** The read is late enough to show our last write of the definition. */
  readonly current: boolean;
  readonly allowance: WriteAllowance;
  readonly now: number;
}

/** Names a write of the definition that has been sent more than once and that no read has shown, and its answer. */
export function writeInVain(pin: Pin | undefined, pool: PoolView, now: number): string | undefined {
  if (!pin?.unseen || pin.unseen.times < 2) return undefined;
  const { of, times, since, words = `It is accepted, and the pool still launches ${pool.target.label}.` } = pin.unseen;
  const write = of === OWNERS ? 'give the pool its own definition back' : `pin the pool to ${pin.label}`;
  return `The call to ${write} was made ${times} times in ${lasting(now - since)}, in vain. ${words}`;
}

/** Rule 14. A write that is stuck is still tried once a minute, and whenever a person asks. */
function whyStuck(of: string, { record, pool, now }: PinInput): string | undefined {
  const { pin, rollout, requests } = record;
  if (pin?.unseen?.of !== of) return undefined;
  const { times, since } = pin.unseen;
  const askedAt = Math.max(rollout?.health.resumedAt ?? 0, ...(rollout ? [] : requests.map(({ at }) => at)));
  const isDueAgain = askedAt > pin.changedAt || now - pin.changedAt > MINUTE_MS;
  if (times < MOST_UNSEEN || now - since < UNSEEN_FOR_MS || isDueAgain) return undefined;
  return writeInVain(pin, pool, now);
}

function sentOnceMore(of: string, { record: { pin }, now }: PinInput): Pin['unseen'] {
  return pin?.unseen?.of === of ? { ...pin.unseen, times: pin.unseen.times + 1 } : { of, since: now, times: 1 };
}

/** Gives the pool its owner's definition back. The pin is forgotten only once a read shows that. */
function unpin(input: PinInput): PinPlan {
  const { record, owner, pool, current, allowance, now } = input;
  const { pin } = record;
  if (!pin) return { pin, state: 'in-place', effects: [] };
  const providerWrites = providerWritesDefinition(pool) && (!pool.upgrade?.points || record.rollout !== undefined);
  if (owner.pinned && providerWrites) return { pin, state: 'in-place', effects: [] };
  if (!current) return { pin, state: 'pending', effects: [] };
  if (!owner.pinned) {
    const text = `the pool follows its own definition again, which launches ${owner.revision.label}`;
    return { pin: undefined, state: 'in-place', effects: [log('unpinned', text)] };
  }
  const stuck = whyStuck(OWNERS, input);
  if (stuck) return { pin, state: 'pending', effects: [], stuck };
  if (allowance.writes === 0) return { pin, state: 'pending', effects: [wake(allowance.retryInMs)] };
  const effects = [writePool({ kind: 'point', definition: owner.definition })];
  return { pin: { ...pin, changedAt: now, unseen: sentOnceMore(OWNERS, input) }, state: 'pending', effects };
}

/** Notes our own definition as soon as a read shows it. From then on any other is the owner's, whatever it launches. */
function afterSighting(pin: Pin, { pool, current }: PinInput): Pin {
  // While a stale read could still show an earlier pin of ours, that must not pass for the owner's.
  if (pin.seenAs !== undefined || !(current || pin.revisions.length === 1))
    return pin.unseen ? { ...pin, unseen: undefined } : pin;
  return { ...pin, revisions: [pool.target.id], seenAs: canonical(pool.definition), unseen: undefined };
}

/** `because` is told to a person each time that the pool must be pinned, and not for a write that is only repeated. */
function pinTo(revision: Revision, because: string | undefined, input: PinInput): PinPlan {
  const { record, owner, pool, current, allowance, now } = input;
  const { pin } = record;
  if (pin && owner.pinned && pool.target.id === revision.id)
    return { pin: afterSighting(pin, input), state: 'in-place', effects: [] };
  const supervised = providerWritesDefinition(pool);
  const state = supervised ? 'in-place' : 'pending';
  const isLast = pin?.revisions.at(-1) === revision.id;
  const alreadySent = isLast && pin.seenAs === undefined;
  if ((isLast && !current) || (alreadySent && supervised)) return { pin, state, effects: [] };
  const stuck = whyStuck(revision.id, input);
  if (stuck) return { pin, state, effects: [], stuck };
  if (!supervised && allowance.writes === 0) return { pin, state, effects: [wake(allowance.retryInMs)] };
  const revisions = [...(owner.pinned ? [pool.target.id] : []), revision.id];
  const unseen = supervised ? undefined : sentOnceMore(revision.id, input);
  return {
    pin: { revisions, label: revision.label, definition: owner.definition, changedAt: now, unseen },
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
  const current = !record.pin || reflects(pool, at, record.pin.changedAt);
  const input = { record, owner, pool, current, allowance: writeAllowanceOf(record, pool, now), now };
  if (revision.id === owner.revision.id) return unpin(input);
  return pinTo(revision, whyForbidden(record, owner.revision, fleet), input);
}
