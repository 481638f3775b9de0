import { roundedUp } from '../../model/amount.ts';
import { counted, lasting } from '../../model/wording.ts';
import type { Proposal } from '../../state/effects.ts';
import type { Rollout } from '../../state/record.ts';
import type { NodeSets, PlanInput } from '../plan-input.ts';

/** A point at which the rollout stops until all before it is done, and then soaks. */
export interface SoakPoint {
  readonly kind: 'batch' | 'checkpoint' | 'pool';
  /** How many nodes are replaced by then. */
  readonly upTo: number;
  readonly soakMs: number;
  readonly approve: boolean;
}

/** The next batch end or checkpoint. The last barrier is the end of the pool. */
export function nextSoakPoint(rollout: Rollout, input: PlanInput, sets: NodeSets, batch: number): SoakPoint {
  const { leg, policy } = rollout;
  if (leg.stage !== 'replace' && leg.stage !== 'green') {
    return { kind: 'pool', upTo: sets.goal, soakMs: policy.poolSoakMs, approve: false };
  }
  const checkpoint = policy.checkpoints[leg.checkpoint];
  const checkpointAt = checkpoint ? Math.max(1, roundedUp(checkpoint.at, input.size)) : sets.goal;
  const batchEnd = policy.batchSoakMs > 0 ? leg.passed + batch : sets.goal;
  // An autoscaler may resize the pool during a soak; the barrier stays where it was.
  const upTo = Math.min(sets.goal, leg.soak?.upTo ?? Math.min(checkpointAt, batchEnd));
  const atCheckpoint = leg.soak ? leg.soak.kind === 'checkpoint' : upTo === Math.min(checkpointAt, sets.goal);
  if (!checkpoint || !atCheckpoint) return { kind: 'batch', upTo, soakMs: policy.batchSoakMs, approve: false };
  return {
    kind: 'checkpoint',
    upTo,
    soakMs: Math.max(checkpoint.soakMs, policy.batchSoakMs),
    approve: checkpoint.approve,
  };
}

export function pass(rollout: Rollout, barrier: SoakPoint, done: number, now: number): void {
  const { leg, timings } = rollout;
  rollout.timings = { ...timings, waitedMs: timings.waitedMs + now - (leg.soak?.since ?? now) };
  leg.soak = undefined;
  leg.approved = false;
  leg.passed = Math.max(barrier.upTo, done);
  if (barrier.kind === 'checkpoint') leg.checkpoint += 1;
}

/** Soaks at a barrier that has been reached. */
export function soakAt(rollout: Rollout, barrier: SoakPoint, out: Proposal): 'soaking' | 'needs-approval' | 'over' {
  const { leg } = rollout;
  if (leg.approved) return 'over';
  if (!leg.soak) {
    leg.soak = { kind: barrier.kind, upTo: barrier.upTo, since: out.now, until: out.now + barrier.soakMs };
    const what = barrier.kind === 'pool' ? 'the whole pool' : `${counted(barrier.upTo, 'node')} done`;
    if (barrier.soakMs > 0) out.say('soak', `${lasting(barrier.soakMs)}, with ${what}`);
  }
  if (out.now >= leg.soak.until) return barrier.approve ? 'needs-approval' : 'over';
  out.wake(leg.soak.until - out.now);
  return 'soaking';
}
