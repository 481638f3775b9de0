import type { Site } from '../ports/site.ts';
import { callsForLook, ownerIntentOf, type PoolRecord, whyForbidden } from '../rollout/index.ts';
import { adoptPool } from './adoption.ts';
import { requestFor } from './command.ts';
import { followImage } from './following.ts';
import { dispatch } from './runners/dispatch.ts';
import { floatingOf, memoryOf, writerOf } from './step/owner.ts';
import { type FleetRecord, fleetView, readFleet, reportToFleet } from './store/fleet.ts';
import { readRecord, updateRecord } from './store/records.ts';

export interface Triggered {
  readonly pool: string;
  /** `dispatched`: there is work. A workflow was started for it; under the local runner, the caller drives it. */
  readonly result: 'dispatched' | 'ignored';
  readonly text: string;
}

/** Whether a step is due that will read the pool. One that only sends out the journal does not. */
const willReadPool = ({ rollout, requests }: PoolRecord): boolean => rollout !== undefined || requests.length > 0;

export const hasWork = (record: PoolRecord): boolean => willReadPool(record) || record.journal.length > 0;

/**
 * An event only says "look at this pool". This looks at its definition, cheaply, and files a request if a step would
 * find something to do. So a duplicate event, a late one, and one that our own write caused all come to nothing.
 */
export async function trigger(
  site: Site,
  cause: string,
  known: { fleet?: FleetRecord | undefined; record?: PoolRecord | undefined } = {},
): Promise<Triggered> {
  const say = (result: Triggered['result'], text: string): Triggered => ({ pool: site.name, result, text });
  const drive = async (record: PoolRecord, text: string): Promise<Triggered> =>
    !site.workflow || (await dispatch(site, record))
      ? say('dispatched', text)
      : say('ignored', 'a workflow is on it already');

  const record = known.record ?? (await readRecord(site));
  if (willReadPool(record))
    return drive(record, record.rollout ? `going on with rollout ${record.rollout.id}` : 'a request was waiting');
  const sending = hasWork(record) ? await drive(record, 'its journal was waiting') : undefined;
  if (!record.seen) {
    await adoptPool(site);
    return sending ?? say('ignored', 'seen for the first time: any drift that it has waits for a start by hand');
  }

  const pool = await site.pool();
  const fleetRecord = known.fleet ?? (await readFleet(site.fleet.store));
  await reportToFleet(site, record, fleetRecord);
  const fleet = fleetView(site, fleetRecord);
  const head = await pool.head(memoryOf(record));
  const owner = ownerIntentOf(record, head, await floatingOf(pool, record, head));
  const followed = await followImage(site, record, head, owner);
  const forbidden = whyForbidden(record, owner.revision, fleet);
  if (!followed && !record.marksLeft && !callsForLook(record, head, owner, fleet, writerOf(pool))) {
    return sending ?? say('ignored', forbidden ?? `nothing new: it launches ${head.target.label}`);
  }

  // A forbidden revision is pinned away at once; a new one waits for the rest of its `terraform apply`.
  const request = requestFor(site, {
    kind: 'look',
    by: cause,
    notBefore: site.clock.now() + (forbidden ? 0 : site.policy.debounceMs),
  });
  const filed = await updateRecord(site, (current) =>
    willReadPool(current) ? undefined : { ...current, requests: [request] },
  );
  return drive(filed, followed ? 'a newer image is due' : (forbidden ?? `it is to launch ${owner.revision.label}`));
}
