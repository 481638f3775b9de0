import type { AssessedNode } from '../health/assess.ts';
import type { CompareHold } from '../health/compare-gate.ts';
import type { ClusterView, Peer, Workload, WorkloadKey } from '../model/cluster.ts';
import type { PoolView } from '../model/pool.ts';
import type { Lifecycle } from '../state/lifecycle.ts';
import { type Rollout, withWork } from '../state/rollout.ts';
import type { Work } from '../state/work.ts';

/** All that a planner goes by. */
export interface PlanInput {
  readonly poolName: string;
  readonly rollout: Rollout;
  readonly now: number;
  readonly pool: PoolView;
  /** When the pool was read. */
  readonly readAt: number;
  readonly nodes: readonly AssessedNode[];
  readonly cluster: ClusterView | undefined;
  /** False while the API server is out of reach. `cluster` is then undefined, though there is one. */
  readonly clusterAnswers: boolean;
  /** Set if it is out of reach, and a person has said what becomes of machines. The pool is then planned as if it had none. */
  readonly undrainable: Lifecycle['withoutCluster'];
  readonly workloads: ReadonlyMap<WorkloadKey, Workload>;
  readonly peers: ReadonlyMap<WorkloadKey, readonly Peer[]>;
  /** The pool's own size, without our surge. */
  readonly size: number;
  /** The ledger agrees with this read, and the pool launches the right revision: its size may be changed. */
  readonly resizable: boolean;
  /** Why the schedule lets no further node be launched or drained. Work in flight goes on. */
  readonly closedBecause: string | undefined;
  readonly compareHold: CompareHold | undefined;
  /** A failed machine is being kept already. */
  readonly keepsOne: boolean;
  /** Runs of the smoke test are still in the cluster. */
  readonly hasSmokeRuns: boolean;
  /** How many writes the pool takes in this step. */
  readonly writesAllowed: number;
}

/** The input as it is once part of the plan has been made. */
export function afterWork(input: PlanInput, change: Partial<Work>): PlanInput {
  return { ...input, rollout: withWork(input.rollout, change) };
}
