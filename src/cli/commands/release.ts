import { systemClock } from '../../adapters/local/clock.ts';
import type { Config } from '../../config/config.ts';
import { isPoolName } from '../../config/pool-name.ts';
import { readPublished } from '../../config/published.ts';
import { forgetPool, releasePool } from '../../engine/release.ts';
import { readFleet } from '../../engine/store/fleet.ts';
import { recoverRecord } from '../../engine/store/recovery.ts';
import { Failure, unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { leftoversOf } from '../../rollout/index.ts';
import { carryOut } from '../driving.ts';
import { type Estate, estateOf, openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { whoIs } from '../who.ts';

/**
 * A pool that is in no config cannot be reached, so nothing is undone there. This forgets it, frees its slot in the
 * fleet, and names the changes of ours that remain. Undefined if no store knows the pool.
 */
async function releaseDropped(estate: Estate, name: string): Promise<string[] | undefined> {
  const { state, pools } = estate.config;
  const urls = [...new Set([state, ...pools.flatMap((pool) => [pool.state, pool.fleetState])])];
  const notes: string[] = [];
  for (const store of isPoolName(name) ? urls.map(estate.store) : []) {
    const found = await recoverRecord({ name, store, clock: systemClock, log: () => undefined });
    if (!(found instanceof Failure || found.seen || name in (await readFleet(store)).pools)) continue;
    const left = found instanceof Failure ? [] : leftoversOf(found);
    notes.push(
      left.length > 0
        ? `It is not in the config, so this was not undone: ${left.join('; ')}.`
        : 'It is not in the config.',
    );
    await forgetPool(name, store, store);
  }
  return notes.length > 0 ? notes : undefined;
}

/** The pool as the config has it, or else as `apply` last published it. */
async function siteOf(estate: Estate, invocation: Invocation): Promise<Site | undefined> {
  const has = ({ pools }: Config): boolean => pools.some(({ name }) => name === invocation.operand);
  if (has(estate.config)) return estate.site(invocation.operand);
  const published = await readPublished(estate.store(estate.config.state)).catch(unless('missing', 'corrupt'));
  return published && has(published) ? estateOf(published, invocation).site(invocation.operand) : undefined;
}

export async function release(invocation: Invocation): Promise<number> {
  const { operand: pool, terminal } = invocation;
  const estate = await openEstate(invocation);
  const site = await siteOf(estate, invocation);
  const dropped = site ? undefined : await releaseDropped(estate, pool);
  const through = (site: Site): Promise<string[]> =>
    releasePool(site, whoIs(invocation), (order) => carryOut(site, terminal, order, false));
  const notes = dropped ?? (await through(site ?? estate.site(pool)));
  const next = dropped ? '' : ' Remove it from the config and run noderoll apply, or the next sweep adopts it afresh.';
  terminal.result({ pool, released: true, notes }, [`${pool}: released.${next}`, ...notes.map((note) => `  ${note}`)]);
  return EXIT.done;
}
