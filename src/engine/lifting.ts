import pMap from 'p-map';
import { Failure } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import { afterLifting, imageKeys, listed, nearest, type PoolRecord, type Quarantine } from '../rollout/index.ts';
import { reportToFleet } from './store/fleet.ts';
import { readRecord, updateRecord } from './store/records.ts';
import { renewSpare } from './store/spare.ts';

const AT_ONCE = { concurrency: 32 };

const namesOf = ({ id, label, image, release }: Quarantine): string[] =>
  [label, id, image, release].filter((name) => name !== undefined);

/** A label such as `workers v8 (ami-0abc)` may also be named by one of its words. */
const isNamed = (entry: Quarantine, name: string): boolean =>
  namesOf(entry).includes(name) || entry.label.split(/[ ()]+/).includes(name);

function nothingNamed(name: string, records: readonly PoolRecord[]): Failure {
  const entries = records.flatMap(({ quarantined }) => quarantined);
  const meant = nearest(name, entries.flatMap(namesOf));
  const known =
    listed(
      entries.map(({ label }) => label),
      10,
    ) || 'nothing';
  return new Failure('invalid', `${JSON.stringify(name)} is not quarantined.`, {
    wayOut: `${meant ? `Did you mean ${meant}? ` : ''}Quarantined: ${known}.`,
  });
}

/**
 * Lifts the quarantine of a revision or an image that one of the `chosen` pools has, or that another's failure keeps from
 * them. An image that failed anywhere is kept from the whole fleet, so it is lifted in every pool that holds it against it.
 */
export async function lift(
  sites: readonly Site[],
  chosen: readonly Site[],
  name: string,
  by: string,
): Promise<{ pool: string; revision: string }[]> {
  const pools = await pMap(sites, async (site) => ({ site, record: await readRecord(site) }), AT_ONCE);
  const own = pools.filter(({ site }) => chosen.includes(site)).map(({ record }) => record);
  const named = own.flatMap(({ quarantined }) => quarantined.filter((entry) => isNamed(entry, name)));
  const keys = [
    ...named.flatMap((entry) => (entry.blamesImage ? imageKeys(entry) : [])),
    ...imageKeys({ image: name, release: name }),
  ];
  const found = pools.flatMap(({ site, record }) => {
    const entries = record.quarantined.filter(
      (entry) => named.includes(entry) || (entry.blamesImage && imageKeys(entry).some((key) => keys.includes(key))),
    );
    return entries.length > 0 ? [{ site, record, entries }] : [];
  });
  if (found.length === 0) throw nothingNamed(name, own);
  const images = new Set(named.map(({ image }) => image));
  if (images.size > 1) {
    throw new Failure(
      'invalid',
      `${JSON.stringify(name)} names several revisions: ${listed(
        named.map(({ label }) => label),
        10,
      )}.`,
      {
        wayOut: 'Name the pool, or give the whole label.',
      },
    );
  }
  const busy = found.find(({ record, entries }) =>
    entries.some(({ id }) => record.rollout?.lifecycle.onTrial.includes(id)),
  );
  if (busy) {
    throw new Failure('refused', `A rollout of ${busy.site.name} is still dealing with it.`, {
      wayOut: `Let that end. To see what it waits for, run: noderoll explain ${busy.site.name}`,
    });
  }
  for (const { site, entries } of found) {
    const lifted = await updateRecord(site, (record) => afterLifting(record, entries, by, site.clock.now()));
    await reportToFleet(site, lifted);
    await renewSpare(site, lifted);
  }
  return found.flatMap(({ site, entries }) => entries.map(({ label }) => ({ pool: site.name, revision: label })));
}
