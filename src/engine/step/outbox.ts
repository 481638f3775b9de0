import { explain } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { isNotice, type PoolRecord, SECOND_MS } from '../../rollout/index.ts';
import { reportToFleet } from '../store/fleet.ts';
import { archive } from '../store/history.ts';
import { updateRecord } from '../store/records.ts';

const MOST_ENTRIES = 200;
const NOTIFY_TIMEOUT_MS = 5 * SECOND_MS;

export function needsFlush({ journal, rollout }: PoolRecord): boolean {
  return journal.length >= (rollout ? MOST_ENTRIES : 1) || journal.some(isNotice);
}

/**
 * Moves the record's journal to the history, the fleet and the people. The journal is cut only afterwards, so a crash
 * repeats this. Notices go out in the background; `sent` never fails, and the runner awaits it before it ends.
 */
export async function flush(site: Site, record: PoolRecord): Promise<{ record: PoolRecord; sent: Promise<unknown> }> {
  await archive(site, record);
  const notices = record.journal.filter(isNotice);
  if (notices.length > 0 || !record.rollout) await reportToFleet(site, record);

  const sending = site.notifiers.map(async (notify) => {
    for (const { seq, kind, at, rollout, text } of notices) {
      try {
        await notify(
          { id: `${at}-${seq}`, kind, at, pool: site.name, rollout, text },
          site.clock.timeout(NOTIFY_TIMEOUT_MS),
        );
      } catch (error) {
        site.log({
          level: 'warn',
          at: site.clock.now(),
          pool: site.name,
          rollout,
          kind: 'notify',
          text: explain(error),
        });
      }
    }
  });
  const cut = await updateRecord(site, (current) => {
    const journal = current.journal.filter(({ seq }) => seq > record.entries);
    return journal.length === current.journal.length ? undefined : { ...current, journal };
  });
  return { record: cut, sent: Promise.all(sending) };
}
