import { unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { leftoversOf, type PoolRecord, storedRecordSchema } from '../../rollout/index.ts';
import { overwrite, readDocument } from './documents.ts';

// A second copy of a pool's record, from the last time that what is ours changed. It serves only if the record is lost.

type Place = Pick<Site, 'name' | 'store'>;

export function spareKey(pool: string): string {
  return `spare/${pool}.json`;
}

export function readSpare({ name, store }: Place): Promise<PoolRecord | undefined> {
  return readDocument(store, spareKey(name), storedRecordSchema).catch(unless('corrupt'));
}

export function writeSpare({ name, store }: Place, record: PoolRecord): Promise<void> {
  return overwrite(store, spareKey(name), JSON.stringify(record));
}

/** Whether the spare of `before` would mislead whoever must clean up or go back. */
export function outdatesSpare(before: PoolRecord, after: PoolRecord): boolean {
  const gist = (record: PoolRecord): string => {
    const { rollout, good, quarantined } = record;
    return [
      rollout?.id,
      rollout?.to.id,
      rollout?.lifecycle.direction,
      good?.id,
      quarantined.length,
      ...leftoversOf(record),
    ].join();
  };
  return before.seen !== undefined || after.rollout ? gist(before) !== gist(after) : false;
}
