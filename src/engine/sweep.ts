import pMap from 'p-map';
import { explain } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import { noticeOf, type PoolRecord } from '../rollout/index.ts';
import { requestFor } from './command.ts';
import { discardKept } from './kept-machine.ts';
import { dispatch } from './runners/dispatch.ts';
import { sendNotices, unsentNotices } from './step/notices.ts';
import { type Run, step } from './step/step.ts';
import { fleetStoresOf, readFleet } from './store/fleet.ts';
import { readRecord } from './store/records.ts';
import { hasWork, trigger } from './trigger.ts';

/** Many at once, so that an adapter can answer a page of pools with one call. */
const POOLS_AT_ONCE = 100;
const PROBED_AT_ONCE = 3;
const CAUSE = 'the sweep';

export interface Swept {
  readonly pool: string;
  readonly result: 'dispatched' | 'ignored' | 'failed';
  readonly text: string;
}

/** Repair and `maxNodeAge` go by the nodes, which only a whole step reads. */
async function lookAtNodes(site: Site, before: Swept): Promise<Swept> {
  if (hasWork(await readRecord(site))) return before;
  const run: Run = { sending: [] };
  const { record } = await step(site, run, requestFor(site, { kind: 'look', by: CAUSE }));
  await Promise.all(run.sending);
  if (!hasWork(record)) return { ...before, text: noticeOf(record) ?? before.text };
  await dispatch(site, record);
  return { pool: site.name, result: 'dispatched', text: `began a rollout for ${record.rollout?.cause ?? 'a request'}` };
}

/** What no step is left to do for a pool: notices that a receiver did not take, and a kept machine whose time is up. */
async function tidy(site: Site, record: PoolRecord, hasUnsent: boolean): Promise<void> {
  if (hasUnsent) await sendNotices(site, record);
  if (!record.kept || record.kept.until > site.clock.now() || record.rollout) return;
  site.log({
    level: 'info',
    at: site.clock.now(),
    pool: site.name,
    kind: 'remove',
    text: await discardKept(site, record.kept),
  });
}

/** Catches lost events and dead workflows, follows images, and runs repair. One pool's failure stops no other. */
export async function sweep(sites: readonly Site[], { budgetMs }: { budgetMs: number }): Promise<Swept[]> {
  const [first] = sites;
  if (!first) return [];
  const { clock } = first;
  const deadline = clock.now() + budgetMs;
  const fleets = new Map(fleetStoresOf(sites).map((store) => [store, readFleet(store)]));
  await Promise.allSettled(fleets.values());
  const stores = new Set(sites.flatMap(({ store, notifiers }) => (notifiers.length > 0 ? [store] : [])));
  const unsent = new Map([...stores].map((store) => [store, unsentNotices(store)]));
  await Promise.allSettled(unsent.values());
  const results = new Map<Site, Swept>();
  const visit = (work: (site: Site) => Promise<Swept>) => async (site: Site) => {
    const failed = (text: string): Swept => ({ pool: site.name, result: 'failed', text });
    const late = clock.now() >= deadline;
    results.set(
      site,
      late ? failed('the sweep ran out of time') : await work(site).catch((error: unknown) => failed(explain(error))),
    );
  };

  // Each sweep begins elsewhere, so that one which runs out of time does not always miss the same pools.
  const offset = Math.floor(clock.now() / 1000) % sites.length;
  const rotated = [...sites.slice(offset), ...sites.slice(0, offset)];
  for (let start = 0; start < rotated.length; start += POOLS_AT_ONCE) {
    const wave = rotated.slice(start, start + POOLS_AT_ONCE);
    // The store answers pool by pool. Only once it is done do the questions to the cloud come together.
    const records = new Map(clock.now() < deadline ? wave.map((site) => [site, readRecord(site)]) : []);
    await Promise.allSettled(records.values());
    await Promise.all(
      wave.map(
        visit(async (site) => {
          const record = await records.get(site);
          const swept = await trigger(site, CAUSE, { fleet: await fleets.get(site.fleet.store), record });
          if (record) await tidy(site, record, (await unsent.get(site.store))?.has(site.name) === true);
          return swept;
        }),
      ),
    );
  }
  const watched = rotated.filter(
    (site) => (site.policy.repair || site.policy.maxNodeAgeMs) && results.get(site)?.result === 'ignored',
  );
  const idle = (site: Site): Swept => results.get(site) ?? { pool: site.name, result: 'ignored', text: '' };
  await pMap(
    watched,
    visit((site) => lookAtNodes(site, idle(site))),
    { concurrency: PROBED_AT_ONCE },
  );
  return sites.map(idle);
}
