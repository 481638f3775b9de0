import type { Observation } from '../model/observation.ts';
import type { Policy } from '../model/policy.ts';
import type { PoolView, Revision } from '../model/pool.ts';
import type { Finding } from '../planner/planner.ts';
import type { Lifecycle } from '../state/lifecycle.ts';
import type { Cause } from '../state/rollout.ts';

/** What a rollout needs to know of its pool when it changes direction. */
export type PoolNodes = Pick<PoolView, 'nodes' | 'upgrade'>;

/** For an event that comes with no read of the pool, such as a denied write. */
export const NO_READ: PoolNodes = { nodes: [] };

/** A rollout that is to begin. */
export interface Start {
  readonly cause: Cause;
  readonly by: string;
  /** Last known good. */
  readonly from: Revision | undefined;
  readonly to: Revision;
  readonly forced?: boolean | undefined;
  /** It only watches the new nodes, until a person resumes it. */
  readonly needsStart?: boolean | undefined;
  /** Nodes to replace whatever their revision. */
  readonly toReplace?: readonly string[];
  readonly withoutCluster?: Lifecycle['withoutCluster'];
}

export const STEERING_COMMANDS = ['pause', 'resume', 'approve', 'abort', 'rollback'] as const;
export type SteeringCommand = (typeof STEERING_COMMANDS)[number];

/** All that can change where a rollout stands. */
export type LifecycleEvent =
  | {
      readonly kind: 'start';
      readonly start: Start;
      readonly owner: Revision;
      readonly observation: Pick<Observation, 'pool' | 'policy' | 'fleet' | 'at' | 'location' | 'cluster'>;
    }
  // From people.
  /** A `resume` with a `policy` goes on under that one. `withoutCluster` is for `abort` and `rollback`. */
  | {
      readonly kind: SteeringCommand;
      readonly by: string;
      readonly policy?: Policy | undefined;
      readonly withoutCluster?: Lifecycle['withoutCluster'];
    }
  | { readonly kind: 'skip' | 'force'; readonly by: string; readonly node: string }
  | { readonly kind: 'fleet-paused'; readonly by: string }
  | { readonly kind: 'fleet-resumed' }
  // From the pool's owner. After `owner-changed` the rollout keeps its own revision; after `take-over` it has the newer.
  | { readonly kind: 'owner-changed' | 'take-over'; readonly revision: Revision; readonly readAt: number }
  // From the gates, which also give `gate-failed` and `obstacle`.
  | { readonly kind: 'way-back-checked'; readonly obstacle: string | undefined }
  | { readonly kind: 'node-failed' | 'pod-failed' | 'first-node-served' }
  // From the planners.
  | Finding
  // From the answers to a step's calls.
  | { readonly kind: 'write-denied'; readonly words: string }
  | { readonly kind: 'provider-soak-ended' };

export type CommandEvent = Extract<LifecycleEvent, { kind: SteeringCommand }>;
