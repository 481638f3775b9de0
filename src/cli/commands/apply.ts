import pMap from 'p-map';
import type { PoolConfig } from '../../config/config.ts';
import { publish, readPublished } from '../../config/published.ts';
import { adoptPool } from '../../engine/adoption.ts';
import { forget, letGo } from '../../engine/release.ts';
import { memoryOf } from '../../engine/step/owner.ts';
import { readRecord } from '../../engine/store/records.ts';
import { Failure, unless } from '../../ports/failure.ts';
import type { Difference } from '../../ports/pool.ts';
import type { Site } from '../../ports/site.ts';
import { canonical, MINUTE_MS } from '../../rollout/index.ts';
import { checkPins } from '../check-pins.ts';
import { type Estate, estateOf, openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import { ourHoldOn } from '../hold.ts';
import type { Invocation } from '../invocation.ts';

const AT_ONCE = { concurrency: 16 };

const identityOf = ({ name, kind, address, state }: PoolConfig): string => canonical({ name, kind, address, state });

/** The published pools that this config drops, or gives to another group of machines. None may be rolling or pinned. */
async function dropped(estate: Estate, urls: readonly string[], invocation: Invocation): Promise<Site[]> {
  const kept = new Set(estate.config.pools.map(identityOf));
  const sites = new Map<string, Site>();
  for (const url of urls) {
    const published = await readPublished(estate.store(url)).catch(unless('missing', 'corrupt'));
    const before = published && estateOf(published, invocation);
    for (const pool of published?.pools ?? []) {
      if (before && !kept.has(identityOf(pool))) sites.set(identityOf(pool), before.site(pool.name));
    }
  }
  for (const site of sites.values()) {
    const hold = ourHoldOn(await readRecord(site));
    if (hold === undefined) continue;
    throw new Failure('refused', `The config drops or moves pool ${site.name}, and ${hold}.`, {
      wayOut: `Put it back as it was, and run: noderoll release ${site.name}`,
    });
  }
  return [...sites.values()];
}

async function differencesOf(site: Site): Promise<Difference[]> {
  const pool = await site.pool();
  await pool.head(memoryOf(await readRecord(site)));
  return pool.kind === 'provider' ? pool.differences() : [];
}

export async function apply(invocation: Invocation): Promise<number> {
  const { terminal, options } = invocation;
  const estate = await openEstate(invocation);
  const { config } = estate;
  const urls = [...new Set([config.state, ...config.pools.map(({ state }) => state)])];
  // Everything is read before anything is written, so that a bad config leaves the published one as it is.
  const gone = await dropped(estate, urls, invocation);
  const found = await pMap(estate.sites(), async (site) => ({ site, differences: await differencesOf(site) }), AT_ONCE);

  let published = false;
  if (!options.dryRun) {
    for (const url of urls) published = (await publish(config, estate.store(url))) || published;
    for (const site of gone) await letGo(site).then(() => forget(site));
  }
  if (!options.dryRun) await checkPins(estate.sites(), invocation);
  const settle = async ({ site, differences }: (typeof found)[number]) => {
    const record = options.dryRun ? await readRecord(site) : await adoptPool(site);
    const pool = await site.pool();
    if (!options.dryRun && pool.kind === 'provider' && differences.length > 0) {
      await pool.configure({ id: `${site.name}/apply-${site.clock.now()}`, signal: site.clock.timeout(MINUTE_MS) });
    }
    const drifted = record.good !== undefined && record.seen?.id !== record.good.id && !record.pin && !record.rollout;
    return { pool: site.name, good: record.good?.label ?? null, drifted, differences };
  };
  const pools = await pMap(found, settle, AT_ONCE);

  const lines = pools.flatMap(({ pool, good, drifted, differences }) => [
    `${pool}: last known good is ${good ?? 'not known yet'}`,
    ...(drifted ? [`  It is outdated already, and waits for: noderoll start ${pool}`] : []),
    ...differences.map(({ setting, is, shouldBe }) => `  ${setting}: ${is} -> ${shouldBe}`),
  ]);
  const ending = options.dryRun
    ? 'Nothing was written.'
    : `${published ? 'Published to' : 'Unchanged in'} ${urls.join(', ')}.`;
  const names = gone.map(({ name }) => name);
  terminal.result({ published, pools, dropped: names }, [...lines, ...names.map((name) => `${name}: dropped`), ending]);
  return EXIT.done;
}
