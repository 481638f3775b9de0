import type { PoolView } from '../../model/pool.ts';
import type { Rollout } from '../../state/record.ts';
import { isPartial } from '../../state/roles.ts';

export function beginsGreen(rollout: Rollout, pool: PoolView): boolean {
  return rollout.policy.strategy === 'blue-green' && !isPartial(rollout) && !pool.upgrade;
}

/** Ends the soak, and in a forward leg puts the old nodes back into service. */
export function recallOldNodes(rollout: Rollout, pool: PoolView): void {
  const { leg } = rollout;
  leg.soak = undefined;
  if (leg.kind !== 'forward') return;
  for (const id of Object.keys(rollout.drains)) if (!(id in leg.failed)) delete rollout.drains[id];
  if (beginsGreen(rollout, pool)) leg.stage = 'green';
}
