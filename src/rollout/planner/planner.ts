import type { HaltReason, Phase } from '../model/phase.ts';
import type { Proposal } from '../state/effects.ts';
import type { Rollout } from '../state/record.ts';
import type { PlanInput } from './plan-input.ts';

/** How a leg stands after a planner's step. The lifecycle acts on it. */
export type PlanResult =
  | { readonly kind: 'working'; readonly phase: Phase; readonly waitingFor?: string | undefined; readonly hot: boolean }
  | { readonly kind: 'halt'; readonly reason: HaltReason; readonly text: string }
  | { readonly kind: 'failed'; readonly text: string }
  /** The leg's work is done, and nothing of ours is left. */
  | { readonly kind: 'finished' };

export interface Planner {
  advance(rollout: Rollout, input: PlanInput, out: Proposal): PlanResult;
  /** Keeps a halted pool safe. True once there is nothing left to do for that. */
  rest(rollout: Rollout, input: PlanInput, out: Proposal): boolean;
}
