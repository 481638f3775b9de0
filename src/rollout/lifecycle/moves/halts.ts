import { withWayOut } from '../../model/wording.ts';
import { log } from '../../state/effects.ts';
import { type HaltCause, isHaltedBy } from '../../state/halts.ts';
import type { Rollout } from '../../state/rollout.ts';
import { resetForGoingOn, resetForLifted } from '../resets.ts';
import { type Moved, moved, set } from './moved.ts';

// Adding and lifting halts.

/** Adds a halt beside the others. One of this cause that is there already stays as it is, and is not told again. */
export function halt(rollout: Rollout, cause: HaltCause, text: string, now: number): Moved {
  if (isHaltedBy(rollout, cause)) return moved(rollout);
  const { halts, haltedSince = now } = rollout.lifecycle;
  const halted = set(rollout, { halts: [...halts, { cause, text, at: now }], haltedSince });
  return moved(halted, log(cause === 'needs-approval' ? 'needs-approval' : 'halted', text));
}

/** Takes these halts off and no others, with the resets that `resets.ts` lists for them. */
export function lift(rollout: Rollout, causes: readonly HaltCause[], now: number): Rollout {
  const { halts, haltedSince = now, soak, waitedMs, wayBack } = rollout.lifecycle;
  const lifted = causes.filter((cause) => isHaltedBy(rollout, cause));
  if (lifted.length === 0) return rollout;
  const left = halts.filter(({ cause }) => !lifted.includes(cause));
  const next = set(lifted.reduce(resetForLifted, rollout), {
    halts: left,
    wayBack: lifted.includes('no-way-back') ? { checked: false } : wayBack,
  });
  if (left.length > 0) return next;
  // A soak counts its whole time when it ends, halts included.
  return set(resetForGoingOn(next, now), {
    haltedSince: undefined,
    waitedMs: waitedMs + (soak ? 0 : now - haltedSince),
  });
}

export function haltForStart(rollout: Rollout, poolName: string, now: number): Moved {
  const cause = `The pool now launches ${rollout.to.label}, and only a person may start that.`;
  return halt(rollout, 'needs-start', withWayOut(cause, `Run: noderoll resume ${poolName}`), now);
}

export function haltForFleet(rollout: Rollout, now: number): Moved {
  const { fleetPausedBy } = rollout.lifecycle;
  if (fleetPausedBy === undefined) return moved(rollout);
  return halt(
    rollout,
    'fleet-paused',
    withWayOut(`Paused by ${fleetPausedBy}, with the whole fleet.`, 'Run: noderoll resume --all'),
    now,
  );
}
