import type { Site } from '../../ports/site.ts';
import { giveUpStepping, type PoolRecord } from '../../rollout/index.ts';
import { sendNotices } from '../step/notices.ts';
import { flush } from '../step/outbox.ts';
import { updateRecord } from '../store/records.ts';

/** Halts the rollout and tells a person, unless an execution later than `generation` has taken over. */
export async function haltForFailingSteps(site: Site, error: string, generation?: number): Promise<PoolRecord> {
  const record = await updateRecord(site, (current) =>
    current.generation === (generation ?? current.generation)
      ? giveUpStepping(current, error, site.clock.now())
      : undefined,
  );
  for (const { at, rollout, kind, text } of record.journal.slice(-1))
    site.log({ level: 'warn', at, pool: site.name, rollout, kind, text });
  await sendNotices(site, await flush(site, record));
  return record;
}
