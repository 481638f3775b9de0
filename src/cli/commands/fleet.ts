import pMap from 'p-map';
import { command } from '../../engine/command.ts';
import { pauseFleet } from '../../engine/store/fleet.ts';
import { readRecord } from '../../engine/store/records.ts';
import { explain, Failure } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { openEstate, whoIs } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { steer } from './steer.ts';

async function steerFleet(kind: 'pause' | 'resume', invocation: Invocation): Promise<number> {
  const sites = (await openEstate(invocation)).sites();
  const by = whoIs(invocation);
  for (const store of new Set(sites.map(({ fleet }) => fleet.store)))
    await pauseFleet(store, kind === 'pause' ? by : undefined);

  const ask = async (site: Site): Promise<{ pool: string; text: string; failed: boolean }[]> => {
    try {
      const { rollout, requests } = await readRecord(site);
      const paused = rollout?.halt?.reason === 'paused' || requests.at(-1)?.kind === 'pause';
      if (!rollout || (kind === 'pause' ? paused || rollout.halt : !paused)) return [];
      await command(site, { kind, by });
      const drive = kind === 'resume' && !site.workflow ? `; to drive it, run: noderoll start ${site.name}` : '';
      return [{ pool: site.name, text: `asked to ${kind}${drive}`, failed: false }];
    } catch (error) {
      return [{ pool: site.name, text: explain(error), failed: true }];
    }
  };
  const pools = (await pMap(sites, ask, { concurrency: 16 })).flat();
  const headline =
    kind === 'pause'
      ? 'The fleet is paused: no rollout begins until noderoll resume --all.'
      : 'Rollouts may begin again.';
  invocation.terminal.result({ paused: kind === 'pause', pools }, [
    headline,
    ...pools.map(({ pool, text }) => `${pool}: ${text}`),
  ]);
  return pools.some(({ failed }) => failed) ? EXIT.unexpected : EXIT.done;
}

export function poolOrFleet(kind: 'pause' | 'resume'): (invocation: Invocation) => Promise<number> {
  return (invocation) => {
    const all = invocation.options.all === true;
    if (all === (invocation.operand !== '')) {
      throw new Failure('invalid', `${kind} takes either a pool or --all.`, {
        wayOut: `For example: noderoll ${kind} workers`,
      });
    }
    return all ? steerFleet(kind, invocation) : steer(kind)(invocation);
  };
}
