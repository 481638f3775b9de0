import pMap from 'p-map';
import { unsentNotices } from '../../engine/step/notices.ts';
import { fleetStoresOf, readFleet } from '../../engine/store/fleet.ts';
import { readRecord } from '../../engine/store/records.ts';
import { explain, Failure, unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { counted, haltsOf, type PoolRecord } from '../../rollout/index.ts';
import { eachWithProgress } from '../progress.ts';
import type { Terminal } from '../terminal.ts';

// The fleet as its store has it. No cloud is asked about any pool.

export const STATES = ['idle', 'pinned', 'rolling', 'rolling-back', 'halted', 'unreadable'] as const;

export interface SurveyedPool {
  readonly site: Site;
  /** Undefined if it cannot be read. */
  readonly record: PoolRecord | undefined;
  readonly state: (typeof STATES)[number];
  /** Why it needs a person. */
  readonly needs: readonly string[];
  readonly unsent: number;
}

export interface Survey {
  readonly pools: readonly SurveyedPool[];
  readonly pausedBy: string | undefined;
}

export function stateOf({ rollout, pin }: PoolRecord): SurveyedPool['state'] {
  if (!rollout) return pin ? 'pinned' : 'idle';
  if (haltsOf(rollout).length > 0) return 'halted';
  return rollout.lifecycle.direction === 'back' ? 'rolling-back' : 'rolling';
}

export function fleetPauseLines(pausedBy: string | null): string[] {
  return pausedBy ? [`${pausedBy} paused the fleet. To lift that, run: noderoll resume --all`] : [];
}

/** Why a pool needs a person. A pause of the fleet is left out, since it is told once for all pools. */
function needsOf({ rollout, last, pin, quarantined, notices, good }: PoolRecord): string[] {
  if (rollout) {
    const blocked = Object.entries(rollout.work.drains).filter(([, drain]) => drain.blocked);
    const halts = haltsOf(rollout).filter(({ cause }) => cause !== 'fleet-paused');
    if (halts.length > 0) return halts.map(({ text }) => text);
    if (rollout.lifecycle.direction === 'back') return [`It is rolling back, because ${rollout.lifecycle.reason}`];
    return blocked.map(([node, { waitingFor }]) => `The drain of ${node} is blocked: ${waitingFor}`);
  }
  const isUnmended = pin && last?.outcome === 'rolled-back' && quarantined.some(({ id }) => id === last.to.id);
  const isHalfWay = last?.outcome === 'aborted' && last.to.id !== good?.id;
  return [
    ...(isUnmended ? [`${last.to.label} was rolled back, because ${last.reason}`] : []),
    ...(isHalfWay ? [`The rollout to ${last.to.label} was not finished: ${last.reason}`] : []),
    ...notices,
  ];
}

export async function survey(sites: readonly Site[], terminal: Terminal): Promise<Survey> {
  // A store that cannot be read shows in each of its pools.
  const quietly = unless('credentials', 'denied', 'throttled', 'unanswered', 'missing', 'corrupt');
  const stores = [...new Set(sites.map(({ store }) => store))];
  const waiting = new Map(
    await pMap(stores, async (store) => [store, await unsentNotices(store).catch(quietly)] as const),
  );
  const fleets = await pMap(fleetStoresOf(sites), (store) => readFleet(store).catch(quietly));
  const pools = await eachWithProgress(sites, terminal, 'the pools', async (site): Promise<SurveyedPool> => {
    const unsent = waiting.get(site.store)?.get(site.name) ?? 0;
    try {
      const record = await readRecord(site);
      const untold =
        unsent > 0 && !record.rollout
          ? [`${counted(unsent, 'notification')} did not reach every receiver. Each sweep tries again.`]
          : [];
      return { site, record, state: stateOf(record), needs: [...needsOf(record), ...untold], unsent };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return { site, record: undefined, state: 'unreadable', needs: [explain(error)], unsent };
    }
  });
  return { pools, pausedBy: fleets.find((fleet) => fleet?.pausedBy !== undefined)?.pausedBy };
}
