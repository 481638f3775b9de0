import type { Site } from '../ports/site.ts';
import { adopt, isLive, PLAIN_QUESTION, type PoolRecord } from '../rollout/index.ts';
import { reportToFleet } from './store/fleet.ts';
import { readRecord, updateRecord } from './store/records.ts';

/** Records last known good for a pool that has no record yet. It probes nothing, so it works from outside the network. */
export async function adoptPool(site: Site): Promise<PoolRecord> {
  const known = await readRecord(site);
  if (known.seen) return known;
  const view = await (await site.pool()).observe(PLAIN_QUESTION);
  const record = await updateRecord(site, (current) =>
    current.seen ? undefined : adopt(current, view, view.nodes.filter(isLive)),
  );
  await reportToFleet(site, record);
  return record;
}
