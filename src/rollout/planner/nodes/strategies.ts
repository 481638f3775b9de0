import { limitsOf, roundedUp } from '../../model/amount.ts';
import type { Policy } from '../../model/policy.ts';
import type { Stage } from '../../state/lifecycle.ts';
import type { Rollout } from '../../state/rollout.ts';
import { isBlueGreen } from '../../state/stages.ts';

/** How far the replacing may go in this step. */
export interface StepLimits {
  readonly surge: number;
  readonly unavailable: number;
  /** Launch until the pool has this many new nodes. */
  readonly launchUpTo: number;
  /** Leave this many outdated nodes undrained. */
  readonly drainDownTo: number;
  readonly drainsAtOnce: number;
  /** False: drained nodes that still work are kept, up to the pool's size, for a rollback that boots nothing. */
  readonly removes: boolean;
  readonly cordonsAll: boolean;
}

/** A strategy only sets the limits. The replacing itself is the same for all. */
export interface Strategy {
  /** For a stage of going forward, when `upTo` of the `goal` new nodes may have replaced old ones so far. */
  limitsIn(stage: Stage, goal: number, upTo: number): StepLimits;
  /** For a rollback, an abort or a repair: no soaks, and nothing kept. */
  limitsThroughout(goal: number): StepLimits;
  readonly batch: number;
  /** How many nodes can be in flight, and how many of them beyond the pool's size. */
  readonly slots: number;
  readonly surge: number;
}

/** A slot is refilled the moment that it is free. */
function surge(policy: Policy, size: number): Strategy {
  const limits = limitsOf(policy, size);
  const slots = limits.surge + limits.unavailable;
  const batch = Math.max(1, policy.batchSize === undefined ? slots : roundedUp(policy.batchSize, size));
  const limitsUpTo = (goal: number, launchUpTo: number): StepLimits => ({
    ...limits,
    launchUpTo,
    drainDownTo: goal - launchUpTo,
    drainsAtOnce: batch,
    removes: true,
    cordonsAll: false,
  });
  return {
    limitsIn: (_stage, goal, upTo) => limitsUpTo(goal, upTo),
    limitsThroughout: (goal) => limitsUpTo(goal, goal),
    batch,
    slots,
    surge: limits.surge,
  };
}

/** A whole green set first. Blue is cordoned, drained, and kept through the pool's soak. */
function blueGreen(policy: Policy, size: number): Strategy {
  const written = roundedUp(policy.batchSize ?? 1, size);
  // With no drain before the soak, blue is still drained before it is deleted: a tenth at a time.
  const batch = Math.max(1, written || roundedUp('10%', size));
  const limitsThroughout = (goal: number): StepLimits => ({
    surge: size,
    unavailable: 0,
    launchUpTo: goal,
    drainDownTo: 0,
    drainsAtOnce: batch,
    removes: true,
    cordonsAll: false,
  });
  return {
    limitsIn(stage, goal, upTo) {
      if (stage === 'delete') return { ...limitsThroughout(goal), cordonsAll: true };
      const drains = stage !== 'green' && written > 0;
      const drainDownTo = drains ? goal - upTo : Number.POSITIVE_INFINITY;
      return { ...limitsThroughout(goal), drainDownTo, removes: false, cordonsAll: stage !== 'green' };
    },
    limitsThroughout,
    batch,
    slots: size,
    surge: size,
  };
}

export function strategyOf(policy: Policy, size: number): Strategy {
  return policy.strategy === 'surge' ? surge(policy, size) : blueGreen(policy, size);
}

export function strategyFor(rollout: Rollout, size: number): Strategy {
  return isBlueGreen(rollout) ? blueGreen(rollout.policy, size) : surge(rollout.policy, size);
}
