import { limitsOf, roundedUp } from '../../model/amount.ts';
import type { Policy } from '../../model/policy.ts';
import type { Leg } from '../../state/record.ts';
import type { NodeSets, StepLimits } from '../plan-input.ts';

/** How one strategy uses the window. The replacing itself is the same for all. */
export interface Strategy {
  /** The stages of a forward leg. */
  readonly stages: readonly Leg['stage'][];
  /** The window of a stage, when `upTo` nodes may be replaced so far. */
  window(stage: Leg['stage'], sets: NodeSets, upTo: number): StepLimits;
  /** The window of a rollback or an abort: no barriers, and nothing kept. */
  open(sets: NodeSets): StepLimits;
  readonly batch: number;
  /** How many nodes can be in flight, and how many of them beyond the pool's size. */
  readonly slots: number;
  readonly surge: number;
}

/** A sliding window: a slot is refilled the moment that it is free. */
function surge(policy: Policy, size: number): Strategy {
  const limits = limitsOf(policy, size);
  const slots = limits.surge + limits.unavailable;
  const batch = Math.max(1, policy.batchSize === undefined ? slots : roundedUp(policy.batchSize, size));
  const upTo = (sets: NodeSets, launchUpTo: number): StepLimits => ({
    ...limits,
    launchUpTo,
    drainDownTo: sets.goal - launchUpTo,
    drainsAtOnce: batch,
    removes: true,
    cordonsAll: false,
  });
  return {
    stages: ['replace', 'soak', 'close'],
    window: (_stage, sets, count) => upTo(sets, count),
    open: (sets) => upTo(sets, sets.goal),
    batch,
    slots,
    surge: limits.surge,
  };
}

/** A whole green set first. Blue is cordoned, drained, and kept through the pool's soak. */
function blueGreen(policy: Policy, size: number): Strategy {
  const written = roundedUp(policy.batchSize ?? 1, size);
  // With no drain phase, blue is still drained before it is deleted: a tenth at a time.
  const batch = Math.max(1, written || roundedUp('10%', size));
  const open = (sets: NodeSets): StepLimits => ({
    surge: size,
    unavailable: 0,
    launchUpTo: sets.goal,
    drainDownTo: 0,
    drainsAtOnce: batch,
    removes: true,
    cordonsAll: false,
  });
  return {
    stages: written === 0 ? ['green', 'soak', 'delete', 'close'] : ['green', 'replace', 'soak', 'delete', 'close'],
    window(stage, sets, upTo) {
      if (stage === 'delete') return { ...open(sets), cordonsAll: true };
      const drains = stage !== 'green' && written > 0;
      const drainDownTo = drains ? sets.goal - upTo : Number.POSITIVE_INFINITY;
      return { ...open(sets), drainDownTo, removes: false, cordonsAll: stage !== 'green' };
    },
    open,
    batch,
    slots: size,
    surge: size,
  };
}

export function strategyOf(policy: Policy, size: number): Strategy {
  return policy.strategy === 'surge' ? surge(policy, size) : blueGreen(policy, size);
}
