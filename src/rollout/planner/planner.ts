import type { Phase } from '../model/phase.ts';
import type { Effect } from '../state/effects.ts';
import type { HaltCause } from '../state/halts.ts';
import type { Soak } from '../state/lifecycle.ts';
import type { Progress } from '../state/rollout.ts';
import type { Work } from '../state/work.ts';
import type { PlanInput } from './plan-input.ts';

/** Something that a planner has found, and that changes where the rollout stands. `transition` takes it from there. */
export type Finding =
  | { readonly kind: 'soak-began'; readonly soak: Soak }
  | { readonly kind: 'soak-passed'; readonly nodes: number; readonly checkpoint: boolean }
  /** `undrainable`: the nodes that are left beyond the desired size. */
  | { readonly kind: 'stage-done'; readonly undrainable: number }
  /** The `close` stage found one more node to take out. */
  | { readonly kind: 'node-left-over' }
  /** A green node must be replaced, and the pool cannot spare it while blue is out of service. */
  | { readonly kind: 'old-nodes-needed' }
  | { readonly kind: 'provider-soaks' }
  | { readonly kind: 'obstacle'; readonly cause: HaltCause; readonly text: string }
  | { readonly kind: 'gate-failed'; readonly text: string }
  /** The work is done, and nothing of ours is left. */
  | { readonly kind: 'finished' };

/** What the rollout is doing, for people and for the pace of steps. */
export interface Activity {
  readonly phase: Phase;
  readonly waitingFor?: string | undefined;
  /** Something is in flight, so the next step should come soon. */
  readonly busy: boolean;
}

export interface PlanResult {
  readonly work: Work;
  readonly effects: readonly Effect[];
  /** In order. */
  readonly findings: readonly Finding[];
  readonly activity: Activity;
  readonly counts?: Partial<Pick<Progress, 'done' | 'total' | 'slots'>>;
}

export interface Planner {
  /** One step of a rollout that is not halted, and whose gates are open. */
  advance(input: PlanInput): PlanResult;
  /** Keeps a halted pool safe. `settled` once there is nothing left to do for that. */
  hold(input: PlanInput): { readonly work: Work; readonly effects: readonly Effect[]; readonly settled: boolean };
}
