import { filterValues } from '../../model/by-id.ts';
import { counted, lasting } from '../../model/wording.ts';
import { log } from '../../state/effects.ts';
import type { Soak } from '../../state/lifecycle.ts';
import { type Rollout, withWork } from '../../state/rollout.ts';
import { firstStage, NO_SOAK } from './directions.ts';
import { lift } from './halts.ts';
import { type Moment, type Moved, moved, set } from './moved.ts';

// Beginning, passing and breaking off a soak.

/** Ends the soak, and going forward puts the old nodes back into service. */
export function recallOldNodes(rollout: Rollout, { pool, now }: Moment): Rollout {
  const unsoaked = set(lift(rollout, ['needs-approval'], now), NO_SOAK);
  if (rollout.lifecycle.direction !== 'forward') return unsoaked;
  const drains = filterValues(unsoaked.work.drains, (_, id) => id in rollout.health.failed);
  const stage = firstStage(rollout, pool) === 'green' ? 'green' : rollout.lifecycle.stage;
  return withWork(set(unsoaked, { stage }), { drains });
}

export function beginSoak(rollout: Rollout, soak: Soak): Moved {
  const what = soak.kind === 'pool' ? 'the whole pool' : `${counted(soak.upTo, 'node')} done`;
  const line = log('soak', `${lasting(soak.until - soak.since)}, with ${what}`);
  return moved(set(rollout, { soak }), ...(soak.until > soak.since ? [line] : []));
}

export function passSoak(rollout: Rollout, nodesPassed: number, checkpoint: boolean, now: number): Rollout {
  const { soak, waitedMs, checkpointsPassed } = rollout.lifecycle;
  return set(rollout, {
    ...NO_SOAK,
    nodesPassed,
    unproven: !rollout.health.newNodeServed || undefined,
    checkpointsPassed: checkpointsPassed + Number(checkpoint),
    waitedMs: waitedMs + now - (soak?.since ?? now),
  });
}
