import { canonical, type Json } from '../model/json.ts';
import type { FleetView, Observation } from '../model/observation.ts';
import type { PoolHead, Revision } from '../model/pool.ts';
import type { Proposal } from '../state/effects.ts';
import { reflects } from '../state/ledger.ts';
import type { PoolRecord } from '../state/record.ts';
import { whyForbidden } from './quarantine.ts';

/** What the pool's owner asks for, seen through any pin of ours. */
export interface OwnerIntent {
  readonly revision: Revision;
  readonly definition: Json;
  /** Our pin is what the pool has now. */
  readonly pinned: boolean;
}

export function ownerIntentOf({ pin }: PoolRecord, head: PoolHead, floating: Revision | undefined): OwnerIntent {
  if (pin && floating && pin.revisions.includes(head.target.id)) {
    const definition = canonical(head.definition);
    const ours = definition !== canonical(pin.definition) && (pin.seenAs ?? definition) === definition;
    if (ours) return { revision: floating, definition: pin.definition, pinned: true };
  }
  return { revision: head.target, definition: head.definition, pinned: false };
}

/** What an idle pool should launch: its owner's wish, unless that is barred or was passed over. */
export function restingRevision(record: PoolRecord, owner: OwnerIntent, fleet: FleetView): Revision {
  const held = whyForbidden(record, owner.revision, fleet) !== undefined || record.passedOver === owner.revision.id;
  return held && record.good && record.good.source !== null ? record.good : owner.revision;
}

/**
 * Makes the pool launch `revision`: by its owner's own definition if that gives it, and by a pin if not. True once
 * it does. On a supervised pool this only keeps the books, since the provider's upgrade sets the definition.
 */
export function aim(
  record: PoolRecord,
  owner: OwnerIntent,
  revision: Revision,
  observation: Observation,
  out: Proposal,
): boolean {
  const { pool, at } = observation;
  const { pin } = record;
  const writes = pool.upgrade === undefined;
  const current = !pin || reflects(pool, at, pin.changedAt);

  if (revision.id === owner.revision.id) {
    if (pin && owner.pinned) {
      if (writes && current && out.write({ kind: 'point', definition: owner.definition })) {
        record.pin = { ...pin, changedAt: out.now };
      }
      return !writes;
    }
    if (pin && current) {
      record.pin = undefined;
      out.say('unpinned', `the pool follows its own definition again, which launches ${revision.label}`);
    }
    return current;
  }

  if (pin && owner.pinned && pool.target.id === revision.id) {
    if (current && pin.seenAs === undefined)
      record.pin = { ...pin, revisions: [revision.id], seenAs: canonical(pool.definition) };
    return true;
  }
  const alreadySent = pin?.revisions.at(-1) === revision.id && pin.seenAs === undefined;
  if (alreadySent && (!current || !writes)) return !writes;
  if (writes && !out.write({ kind: 'pin', revision })) return false;
  const earlier = owner.pinned ? [pool.target.id] : [];
  record.pin = {
    revisions: [...earlier, revision.id],
    label: revision.label,
    definition: owner.definition,
    changedAt: out.now,
  };
  const why = whyForbidden(record, owner.revision, observation.fleet);
  if (why && !alreadySent) out.say('pinned', `pinned to ${revision.label}, because ${why}`);
  return !writes;
}

/** Whether a step would find anything to do about the definition of an idle pool. It needs no list of nodes. */
export function callsForLook(
  record: PoolRecord,
  head: PoolHead,
  owner: OwnerIntent,
  fleet: FleetView,
  supervised: boolean,
): boolean {
  const resting = restingRevision(record, owner, fleet);
  const granted = resting.id === owner.revision.id;
  if (granted && owner.revision.id !== record.seen?.id) return true;
  if (supervised) return !owner.pinned && (record.pin !== undefined || head.target.id !== record.seen?.id);
  return resting.id !== head.target.id || (granted && record.pin !== undefined);
}
