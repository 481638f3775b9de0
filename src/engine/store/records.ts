import type { Site } from '../../ports/site.ts';
import { emptyRecord, type PoolRecord, storedRecordSchema } from '../../rollout/index.ts';
import { keepsChanging, MOST_TRIES, parseDocument } from './documents.ts';
import { lostRecord } from './lost-record.ts';
import { isDamage } from './newer-format.ts';
import { readSpare } from './spare.ts';

type Place = Pick<Site, 'name' | 'store'>;

/** A pool's record, with the version that a write must name. */
export interface Loaded {
  readonly record: PoolRecord;
  readonly version: string | undefined;
  /** All but its serial, as this release would write it, to tell whether a step changed anything. */
  readonly content: string;
  readonly body: string | undefined;
}

function contentOf({ serial: _, ...rest }: PoolRecord): string {
  return JSON.stringify(rest);
}

export function recordKey(pool: string): string {
  return `pools/${pool}.json`;
}

/** A pool with no record has never been seen, unless its spare tells of a rollout or a pin. */
async function recordIn(place: Place, body: string | undefined): Promise<PoolRecord> {
  const { name, store } = place;
  if (body === undefined) {
    const spare = await readSpare(place);
    if (spare?.rollout || spare?.pin)
      throw lostRecord(name, `The stored state ${recordKey(name)} in ${store.url} is gone.`, spare);
    return emptyRecord(name);
  }
  try {
    return parseDocument(store, recordKey(name), body, storedRecordSchema);
  } catch (error) {
    throw isDamage(error) ? lostRecord(name, error.message, await readSpare(place)) : error;
  }
}

/** `known` spares parsing a record that has not changed. */
export async function loadRecord(place: Place, known?: Loaded): Promise<Loaded> {
  const stored = await place.store.read(recordKey(place.name));
  if (stored && stored.body === known?.body) return { ...known, version: stored.version };
  const record = await recordIn(place, stored?.body);
  return { record, version: stored?.version, content: contentOf(record), body: stored?.body };
}

export async function readRecord(place: Place): Promise<PoolRecord> {
  return recordIn(place, (await place.store.read(recordKey(place.name)))?.body);
}

/** Writes only on change. Undefined if another writer got there first. */
export async function saveRecord({ name, store }: Place, over: Loaded, next: PoolRecord): Promise<Loaded | undefined> {
  const content = contentOf(next);
  if (content === over.content) return over;
  const serial = over.record.serial + 1;
  // Writing the record as text is the dearest part of a step on a large pool, so it is done once.
  const body = `{"serial":${serial},${content.slice(1)}`;
  const version = await store.write(recordKey(name), body, over.version);
  return version === undefined ? undefined : { record: { ...next, serial }, version, content, body };
}

/** Changes the record whoever else is writing it, and gives it as it then is. */
export async function updateRecord(
  place: Place,
  change: (record: PoolRecord) => PoolRecord | undefined,
): Promise<PoolRecord> {
  const { name, store } = place;
  for (let tries = 0; tries < MOST_TRIES; tries += 1) {
    const stored = await store.read(recordKey(name));
    const current = await recordIn(place, stored?.body);
    const changed = change(current);
    if (!changed) return current;
    const next = { ...changed, serial: current.serial + 1 };
    if ((await store.write(recordKey(name), JSON.stringify(next), stored?.version)) !== undefined) return next;
  }
  throw keepsChanging(store, recordKey(name));
}
