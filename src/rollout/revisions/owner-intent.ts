import { canonical, type Json } from '../model/json.ts';
import type { FleetView } from '../model/observation.ts';
import type { PoolHead, Revision } from '../model/pool.ts';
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

/** What an idle pool should launch: what its owner asks for, unless that is forbidden or was passed over. */
export function restingRevision(record: PoolRecord, owner: OwnerIntent, fleet: FleetView): Revision {
  const keptOut = whyForbidden(record, owner.revision, fleet) !== undefined || record.passedOver === owner.revision.id;
  return keptOut && record.good && record.good.source !== null ? record.good : owner.revision;
}

/** Who writes a pool's definition: we do, or its provider, which may or may not let us give the owner's back. */
export type Writer = 'us' | 'provider' | 'provider-and-us';

/** Whether an idle pool's pin must be set, moved or lifted. */
export function pinIsDue(
  record: PoolRecord,
  head: PoolHead,
  owner: OwnerIntent,
  fleet: FleetView,
  writer: Writer,
): boolean {
  const resting = restingRevision(record, owner, fleet);
  const isOver = resting.id === owner.revision.id && record.pin !== undefined;
  if (writer === 'us') return isOver || resting.id !== head.target.id;
  return isOver && (!owner.pinned || writer === 'provider-and-us');
}

/** Whether a step would find anything to do about the definition of an idle pool. It needs no list of nodes. */
export function callsForLook(
  record: PoolRecord,
  head: PoolHead,
  owner: OwnerIntent,
  fleet: FleetView,
  writer: Writer,
): boolean {
  const resting = restingRevision(record, owner, fleet);
  const isOwners = resting.id === owner.revision.id;
  if (isOwners && owner.revision.id !== record.seen?.id) return true;
  const providerMoved = !owner.pinned && (record.pin !== undefined || head.target.id !== record.seen?.id);
  return (writer !== 'us' && providerMoved) || pinIsDue(record, head, owner, fleet, writer);
}
