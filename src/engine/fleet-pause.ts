import pMap from 'p-map';
import { explain } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import type { Store } from '../ports/store.ts';
import { isHaltedBy, type PoolRecord, type Rollout } from '../rollout/index.ts';
import { command } from './command.ts';
import { dispatch } from './runners/dispatch.ts';
import { fleetStoresOf, pauseFleet, readFleet } from './store/fleet.ts';
import { readRecord } from './store/records.ts';

// `pause --all` and `resume --all`. The pause is one field of the fleet's record, which every step reads.

/** What a pause of the fleet, or its end, means for one pool that has a rollout. */
export interface FleetSteered {
  readonly pool: string;
  readonly text: string;
  readonly failed: boolean;
}

/** `visit` gives its words for a pool, or nothing if the pool is not concerned. One pool's failure stops no other. */
async function eachRollout(
  sites: readonly Site[],
  visit: (site: Site, record: PoolRecord, rollout: Rollout) => Promise<string | undefined>,
): Promise<FleetSteered[]> {
  const one = async (site: Site): Promise<FleetSteered[]> => {
    try {
      const record = await readRecord(site);
      const text = record.rollout && (await visit(site, record, record.rollout));
      return text === undefined ? [] : [{ pool: site.name, text, failed: false }];
    } catch (error) {
      return [{ pool: site.name, text: explain(error), failed: true }];
    }
  };
  return (await pMap(sites, one, { concurrency: 16 })).flat();
}

export async function pauseWholeFleet(sites: readonly Site[], by: string): Promise<FleetSteered[]> {
  for (const store of fleetStoresOf(sites)) await pauseFleet(store, by);
  return eachRollout(sites, async (site, record, rollout) => {
    if (isHaltedBy(rollout, 'fleet-paused')) return undefined;
    await dispatch(site, record);
    return 'asked to pause';
  });
}

/** Lifts the fleet's pause, and no other halt. */
export async function resumeFleet(sites: readonly Site[], by: string): Promise<FleetSteered[]> {
  const pausedBy = new Map<Store, string | undefined>();
  for (const store of fleetStoresOf(sites)) {
    pausedBy.set(store, (await readFleet(store)).pausedBy);
    await pauseFleet(store, undefined);
  }
  return eachRollout(sites, async (site, record, { lifecycle: { halts } }) => {
    const pauser = pausedBy.get(site.fleet.store);
    if (pauser === undefined && !halts.some(({ cause }) => cause === 'fleet-paused')) return undefined;
    // Format 1 paused the fleet pool by pool, in the name of whoever typed it.
    const fromFormat1 = halts.find(({ mayBeFleets, text }) => mayBeFleets && text.startsWith(`Paused by ${pauser}.`));
    const queued = record.requests.some((request) => request.mayBeFleets && request.by === pauser);
    if (fromFormat1 || queued) await command(site, { kind: 'resume', by });
    else await dispatch(site, record);
    const staying = halts.filter((halt) => halt !== fromFormat1 && halt.cause !== 'fleet-paused');
    if (staying.length > 0) return `stays halted: ${staying.map(({ text }) => text).join('\n')}`;
    return `asked to resume${site.workflow ? '' : `; to drive it, run: noderoll start ${site.name}`}`;
  });
}
