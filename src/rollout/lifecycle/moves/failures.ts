import { withWayOut } from '../../model/wording.ts';
import { log } from '../../state/effects.ts';
import { isHalted } from '../../state/halts.ts';
import { hasChangedPool, isTrial, type Rollout, toGiveUp } from '../../state/rollout.ts';
import { abort, rollBack } from './directions.ts';
import { halt } from './halts.ts';
import { type Moment, type Moved, moved, set } from './moved.ts';
import { recallOldNodes } from './soaks.ts';

// What a rollout does when a gate fails, a write is denied, or there is no way back.

export function blamesRevision(rollout: Rollout): boolean {
  return rollout.lifecycle.direction === 'forward' && isTrial(rollout);
}

/** Rolls back, or halts. A further failure under that halt takes its place, so that the halt names all that it is for. */
export function failGate(rollout: Rollout, cause: string, poolName: string, moment: Moment): Moved {
  if (blamesRevision(rollout) && rollout.policy.onFailure === 'rollback') return rollBack(rollout, cause, moment);
  const recalled = recallOldNodes(rollout, moment);
  const others = set(recalled, { halts: recalled.lifecycle.halts.filter((other) => other.cause !== 'gate-failed') });
  const wayOut = `To try again: noderoll resume ${poolName}. ${toGiveUp(rollout, poolName)}`;
  return halt(others, 'gate-failed', withWayOut(`${cause}.`, wayOut), moment.now);
}

/** A rollback that has no way back halts before it changes anything. */
export function noteWayBack(before: Rollout, obstacle: string | undefined, poolName: string, now: number): Moved {
  const rollout = set(before, { wayBack: { checked: true, obstacle } });
  const { direction, onTrial, reason } = rollout.lifecycle;
  if (obstacle === undefined || onTrial.length === 0 || direction === 'abort') return moved(rollout);
  if (direction === 'forward')
    return moved(rollout, log('note', `there is no way back: ${obstacle}. A failure will halt`));
  const wayOut = `The old nodes are kept. Publish a good revision and run: noderoll start ${poolName}, or run: noderoll abort ${poolName}`;
  return halt(rollout, 'no-way-back', withWayOut(`${reason}, and there is no way back: ${obstacle}.`, wayOut), now);
}

/** A rollout that has never changed the pool just takes itself back. */
export function denyWrite(rollout: Rollout, words: string, poolName: string, moment: Moment): Moved {
  const untouched = rollout.lifecycle.direction === 'forward' && !isHalted(rollout) && !hasChangedPool(rollout);
  if (untouched) return abort(rollout, words, moment);
  return halt(rollout, 'write-denied', withWayOut(words, `Then run: noderoll resume ${poolName}`), moment.now);
}
