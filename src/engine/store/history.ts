import pMap from 'p-map';
import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import {
  anyFormatSchema,
  entrySchema,
  FORMAT,
  type PoolRecord,
  summaryOf,
  summarySchema,
} from '../../rollout/index.ts';
import { overwrite, readDocument, updateDocument } from './documents.ts';
import { isDamage } from './newer-format.ts';
import { readRecord } from './records.ts';

const historySchema = z.object({
  format: anyFormatSchema,
  pool: z.string(),
  summary: summarySchema,
  entries: z.array(entrySchema),
});

/** The whole story of one rollout. */
export type History = z.infer<typeof historySchema>;

type Place = Pick<Site, 'name' | 'store'>;

const folderOf = (pool: string): string => `history/${pool}/`;
const keyOf = (pool: string, rollout: string): string => `${folderOf(pool)}${rollout}.json`;

function historyOf({ pool }: PoolRecord, summary: History['summary'], entries: History['entries']): History {
  return { format: FORMAT, pool, summary, entries };
}

/** The stored story, brought up to what the record says. */
function merged(stored: History | undefined, record: PoolRecord): History | undefined {
  const summary = record.rollout ? summaryOf(record.rollout) : record.last;
  if (!summary || stored?.summary.outcome) return stored;
  const known = stored?.entries ?? [];
  const news = record.journal.filter(({ rollout, seq }) => rollout === summary.id && seq > (known.at(-1)?.seq ?? 0));
  return news.length === 0 ? stored : historyOf(record, summary, [...known, ...news]);
}

/** Copies the record's journal to the history. Safe to repeat. */
export async function archive({ name, store }: Place, record: PoolRecord): Promise<void> {
  const id = record.rollout?.id ?? record.last?.id;
  if (id === undefined || !record.journal.some(({ rollout }) => rollout === id)) return;
  try {
    await updateDocument(store, keyOf(name, id), historySchema, (stored) => {
      const next = merged(stored, record);
      return next === stored ? undefined : next;
    });
  } catch (error) {
    // A rollback matters more than the beginning of its story.
    if (isDamage(error)) await overwrite(store, keyOf(name, id), JSON.stringify(merged(undefined, record)));
    else unless('corrupt')(error);
  }
}

export async function readHistory(place: Place, id: string, known?: PoolRecord): Promise<History | undefined> {
  const record = known ?? (await readRecord(place));
  const stored = await readDocument(place.store, keyOf(place.name, id), historySchema);
  return id === (record.rollout?.id ?? record.last?.id) ? merged(stored, record) : stored;
}

/** The pool's latest rollouts, newest first. */
export async function listHistory(place: Place, most: number): Promise<History[]> {
  const record = await readRecord(place);
  const keys = await place.store.list(folderOf(place.name));
  const stored = keys.map((key) => key.slice(folderOf(place.name).length, -'.json'.length));
  const ids = [...new Set([...stored, record.last?.id, record.rollout?.id])].filter((id) => id !== undefined);
  const latest = ids.sort((a, b) => b.localeCompare(a, 'en', { numeric: true })).slice(0, most);
  // One that is damaged hides no other. Asked for by its id, it gives the error.
  const damaged = (id: string) => (error: unknown) => {
    if (!isDamage(error)) throw error;
    const summary = record.rollout ? summaryOf(record.rollout) : record.last;
    return summary?.id === id ? historyOf(record, summary, []) : undefined;
  };
  const histories = await pMap(latest, (id) => readHistory(place, id, record).catch(damaged(id)), { concurrency: 8 });
  return histories.filter((history) => history !== undefined);
}
