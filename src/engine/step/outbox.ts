import type { Site } from '../../ports/site.ts';
import { isNotice, type PoolRecord } from '../../rollout/index.ts';
import { reportToFleet } from '../store/fleet.ts';
import { archive } from '../store/history.ts';
import { updateRecord } from '../store/records.ts';
import { recordNotices } from './notices.ts';

const MOST_ENTRIES = 200;

export function needsFlush({ journal, rollout }: PoolRecord): boolean {
  return journal.length >= (rollout ? MOST_ENTRIES : 1) || journal.some(isNotice);
}

/** Moves the record's journal to the history, the fleet and the stored notices. It is cut only afterwards, so a crash repeats this. */
export async function flush(site: Site, record: PoolRecord): Promise<PoolRecord> {
  await archive(site, record);
  if (record.journal.some(isNotice) || !record.rollout) await reportToFleet(site, record);
  await recordNotices(site, record);
  return updateRecord(site, (current) => {
    const journal = current.journal.filter(({ seq }) => seq > record.entries);
    return journal.length === current.journal.length ? undefined : { ...current, journal };
  });
}
