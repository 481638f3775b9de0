import type { Site } from '../../ports/site.ts';
import { emptyRecord, type PoolRecord, storedRecordSchema } from '../../rollout/index.ts';
import { parseDocument, updateDocument } from './documents.ts';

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

/** `known` spares parsing a record that has not changed. */
export async function loadRecord({ name, store }: Place, known?: Loaded): Promise<Loaded> {
  const stored = await store.read(recordKey(name));
  if (stored && stored.body === known?.body) return { ...known, version: stored.version };
  const record = stored ? parseDocument(store, recordKey(name), stored.body, storedRecordSchema) : emptyRecord(name);
  return { record, version: stored?.version, content: contentOf(record), body: stored?.body };
}

export async function readRecord(place: Place): Promise<PoolRecord> {
  return (await loadRecord(place)).record;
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
  { name, store }: Place,
  change: (record: PoolRecord) => PoolRecord | undefined,
): Promise<PoolRecord> {
  let latest = emptyRecord(name);
  await updateDocument(store, recordKey(name), storedRecordSchema, (current = emptyRecord(name)) => {
    const next = change(current);
    latest = next ? { ...next, serial: current.serial + 1 } : current;
    return next && latest;
  });
  return latest;
}
