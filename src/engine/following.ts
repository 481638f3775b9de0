import type { Site } from '../ports/site.ts';
import { canonical, type OwnerIntent, type PoolHead, type PoolRecord } from '../rollout/index.ts';
import { updateRecord } from './store/records.ts';

const MOST_FOLLOWED = 20;

/**
 * Makes the newest followed image the owner's intent. It does not touch the pool: what the pool has now is booked as
 * a pin, which the next step lifts like any other. Gives the new record, or undefined if there is no such image.
 */
export async function followImage(
  site: Site,
  record: PoolRecord,
  head: PoolHead,
  owner: OwnerIntent,
): Promise<PoolRecord | undefined> {
  const feed = await site.images?.();
  const image = await feed?.newest(site.clock.now() - feed.minAgeMs, owner.revision);
  if (!feed || !image || record.followed.includes(image.id)) return undefined;
  const definition = await feed.derive(owner.definition, image);
  const seenAs = canonical(head.definition);
  const pin = { revisions: [head.target.id], label: head.target.label, definition, seenAs, changedAt: 0 };
  site.log({
    level: 'info',
    at: site.clock.now(),
    pool: site.name,
    kind: 'follow',
    text: `following image ${image.id}`,
  });
  return updateRecord(site, (current) => {
    if (current.rollout || current.followed.includes(image.id)) return undefined;
    const followed = [...current.followed, image.id].slice(-MOST_FOLLOWED);
    return { ...current, followed, pin: canonical(definition) === seenAs ? undefined : pin };
  });
}
