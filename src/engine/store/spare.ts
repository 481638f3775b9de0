import { unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import type { Stored } from '../../ports/store.ts';
import { leftoversOf, type PoolRecord, storedRecordSchema } from '../../rollout/index.ts';
import { keepsChanging, MOST_TRIES, parseDocument } from './documents.ts';

// A second copy of a pool's record, from the last time that what is ours changed. It serves only if the record is lost.

type Place = Pick<Site, 'name' | 'store'>;

export function spareKey(pool: string): string {
  return `spare/${pool}.json`;
}

/** One that cannot be read is as good as none. */
function spareIn({ name, store }: Place, stored: Stored | undefined): PoolRecord | undefined {
  try {
    return stored && parseDocument(store, spareKey(name), stored.body, storedRecordSchema);
  } catch (error) {
    return unless('corrupt')(error);
  }
}

export async function readSpare(place: Place): Promise<PoolRecord | undefined> {
  return spareIn(place, await place.store.read(spareKey(place.name)));
}

/** What a spare must have right, or it would mislead whoever must clean up or go back. Empty for a pool never rolled. */
export function gistOf(record: PoolRecord): string {
  const { rollout, good, quarantined, rollouts, pin } = record;
  if (rollouts === 0 && !pin) return '';
  const { desired, held, resizing, removed = {} } = rollout?.work.ledger ?? {};
  const retiring = Object.values(removed).filter(({ lowersSize, confirmed }) => lowersSize && !confirmed).length;
  const course = [rollout?.id, rollout?.to.id, rollout?.lifecycle.direction, desired, held, resizing?.to, retiring];
  const halts = rollout?.lifecycle.halts.map(({ cause }) => cause) ?? [];
  const owners = JSON.stringify(pin?.definition);
  return [...course, ...halts, good?.id, quarantined.length, owners, ...leftoversOf(record)].join();
}

/** Brings the spare up to this record, unless a runner that is further on has been quicker. False if it must be tried again. */
export async function updateSpare({ name, store }: Place, record: PoolRecord): Promise<boolean> {
  const stored = await store.read(spareKey(name));
  const spare = spareIn({ name, store }, stored);
  const isAhead = spare?.rollouts === record.rollouts && spare.serial > record.serial;
  if (isAhead || (spare ? gistOf(spare) : '') === gistOf(record)) return true;
  return (await store.write(spareKey(name), JSON.stringify(record), stored?.version)) !== undefined;
}

/** The same for a caller that has no next step in which to try again. */
export async function renewSpare(place: Place, record: PoolRecord): Promise<void> {
  for (let tries = 0; tries < MOST_TRIES; tries += 1) {
    if (await updateSpare(place, record)) return;
  }
  throw keepsChanging(place.store, spareKey(place.name));
}
