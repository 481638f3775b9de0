import { pauseWholeFleet, resumeFleet } from '../../engine/fleet-pause.ts';
import { Failure } from '../../ports/failure.ts';
import { openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { whoIs } from '../who.ts';
import { steer } from './steer.ts';

async function steerFleet(kind: 'pause' | 'resume', invocation: Invocation): Promise<number> {
  const sites = (await openEstate(invocation)).sites();
  const by = whoIs(invocation);
  const pools = await (kind === 'pause' ? pauseWholeFleet : resumeFleet)(sites, by);
  const headline =
    kind === 'pause'
      ? 'The fleet is paused: no rollout begins or goes forward until noderoll resume --all.'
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
    if (all && invocation.options.reconfigure) {
      throw new Failure('invalid', '--reconfigure takes one pool.', {
        wayOut: 'For example: noderoll resume workers --reconfigure',
      });
    }
    return all ? steerFleet(kind, invocation) : steer(kind)(invocation);
  };
}
