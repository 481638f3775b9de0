import type { Mark, NodeRef, PodRef, WorkloadKey } from './cluster.ts';
import type { Json } from './json.ts';
import type { Policy, SmokeTestSpec } from './policy.ts';
import type { PoolNode, Revision } from './pool.ts';

export type NodePoolAction =
  | { readonly kind: 'resize'; readonly from: number; readonly to: number }
  /** With `keeps`, its one machine leaves the pool and runs on. */
  | { readonly kind: 'replace' | 'retire'; readonly nodes: readonly PoolNode[]; readonly keeps?: boolean }
  | { readonly kind: 'protect'; readonly nodes: readonly PoolNode[]; readonly on: boolean }
  | { readonly kind: 'maximum'; readonly to: number }
  | { readonly kind: 'adjust'; readonly key: string; readonly value: string }
  | { readonly kind: 'pin'; readonly revision: Revision }
  | { readonly kind: 'point'; readonly definition: Json };

export type ProviderAction =
  | { readonly kind: 'begin' | 'revert'; readonly revision: Revision; readonly policy: Policy }
  | { readonly kind: 'cancel' | 'complete' | 'shut' }
  | { readonly kind: 'release'; readonly nodes: readonly PoolNode[] };

export type ClusterAction =
  | { readonly kind: 'mark'; readonly node: NodeRef; readonly marks: readonly Mark[] }
  | { readonly kind: 'evict'; readonly drain: string; readonly pod: PodRef }
  | { readonly kind: 'delete-pod'; readonly pod: PodRef }
  | { readonly kind: 'restart'; readonly drain: string; readonly workload: WorkloadKey }
  | {
      readonly kind: 'start-smoke-test';
      readonly name: string;
      readonly nodeName: string;
      readonly spec: SmokeTestSpec;
    }
  | { readonly kind: 'end-smoke-test'; readonly name: string; readonly namespace: string }
  | { readonly kind: 'delete-node'; readonly node: NodeRef }
  | {
      readonly kind: 'announce';
      readonly node: NodeRef;
      readonly reason: string;
      readonly message: string;
      readonly warning: boolean;
    };

export type PoolAction = NodePoolAction | ProviderAction;
export type Action = PoolAction | ClusterAction;

/** What became of an action. */
export type Result =
  | { readonly kind: 'done'; readonly operation?: Json | undefined }
  /** Not sent, or an eviction that must wait. It changed nothing. */
  | { readonly kind: 'later'; readonly words?: string }
  /** Failed for a reason that may pass, such as throttling. It changed nothing. */
  | { readonly kind: 'failed'; readonly words: string }
  | { readonly kind: 'no-capacity'; readonly words: string }
  /** Turned down for a reason that only a person can mend. It changed nothing. */
  | { readonly kind: 'rejected'; readonly words: string }
  /** It may have been applied, or may be yet. */
  | { readonly kind: 'unanswered'; readonly words: string };

export interface Report {
  readonly action: Action;
  readonly result: Result;
}
