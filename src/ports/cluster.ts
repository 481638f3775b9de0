import type { BlindSpot } from '../rollout/model/blind-spot.ts';
import type {
  ClusterNode,
  ClusterView,
  LocalVolume,
  Mark,
  NodeRef,
  Peer,
  Pod,
  PodRef,
  SmokeRun,
  Workload,
  WorkloadKey,
} from '../rollout/model/cluster.ts';
import type { NodeReport } from '../rollout/model/evidence.ts';
import type { SmokeTestSpec } from '../rollout/model/policy.ts';

/** What a Node is matched to. Without a name and address, only the provider ID can match. */
export interface Machine {
  readonly id: string;
  readonly providerId: string;
  readonly name?: string | undefined;
  readonly address?: string | undefined;
  readonly launchedAt?: number | undefined;
}

/** `later`: a budget or a webhook said "not now", in `words`. A pod that is gone counts as `evicted`. */
export type Eviction = { readonly kind: 'evicted' } | { readonly kind: 'later'; readonly words: string };

/** One pool's smoke tests. A run that nobody ends must end by itself. */
export interface SmokeTests {
  list(namespace: string): Promise<SmokeRun[]>;
  /** Does nothing if there is a run of this name. */
  start(name: string, nodeName: string, spec: SmokeTestSpec, signal: AbortSignal): Promise<void>;
  end(name: string, namespace: string, signal: AbortSignal): Promise<void>;
  /** Fails as `start` would, and changes nothing. */
  rehearse(spec: SmokeTestSpec): Promise<void>;
}

/** One pool's part of a Kubernetes cluster. Every method fails with a `Failure`; every write is safe to repeat. */
export interface Cluster {
  /**
   * `conditions` names further Node conditions that count among a Node's `faults` while they are True. The pool's own
   * Nodes are always read afresh. What is said of the cluster's other Nodes may come from a read at or after
   * `othersSince`, if that is given.
   */
  nodes(machines: readonly Machine[], conditions?: readonly string[], othersSince?: number): Promise<ClusterView>;
  /** Needed only where the policy has a smoke test. */
  readonly smokeTests?: SmokeTests;
  /** By Node name. It never lists the pods of the whole cluster. */
  pods(nodeNames: readonly string[]): Promise<ReadonlyMap<string, readonly Pod[]>>;
  /** Of any kind of owner. Leaves out those that are gone, and Jobs, which keep no number of Ready pods. */
  workloads(keys: readonly WorkloadKey[]): Promise<ReadonlyMap<WorkloadKey, Workload>>;
  /** The pods of each workload that have not finished. Of a very large workload, the first few hundred. */
  peers?(keys: readonly WorkloadKey[]): Promise<ReadonlyMap<WorkloadKey, readonly Peer[]>>;
  /** By Node name, the DaemonSets that want a pod there. Undefined if we may not list them. */
  daemonsFor?(nodes: readonly ClusterNode[]): Promise<ReadonlyMap<string, readonly WorkloadKey[]> | undefined>;
  /** By Node name, the volumes that would end with its machine and outlive their pods. Undefined if we may not list them. */
  localVolumes?(nodes: readonly ClusterNode[]): Promise<ReadonlyMap<string, readonly LocalVolume[]> | undefined>;
  /** What the gates may not look at. Unlike those of `lacks`, a rollout runs without these permissions. */
  blindSpots?(): Promise<BlindSpot[]>;
  /** The names of the PersistentVolumes still attached, by Node name. */
  attachments(nodeNames: readonly string[]): Promise<ReadonlyMap<string, readonly string[]>>;
  /**
   * Makes our marks exactly these, in one write that also notes on the Node which of them we set. What someone else
   * set stays; with no marks, no trace is left. Does nothing if the Node is gone or has another UID.
   */
  mark(node: NodeRef, marks: readonly Mark[], signal: AbortSignal): Promise<void>;
  evict(pod: PodRef, signal: AbortSignal): Promise<Eviction>;
  /** Unlike an eviction, it ignores disruption budgets. */
  deletePod(pod: PodRef, signal: AbortSignal): Promise<void>;
  /** A rolling restart of the Deployment behind the workload. */
  restart(workload: WorkloadKey, signal: AbortSignal): Promise<void>;
  /** Only while it has this UID. */
  deleteNode(node: NodeRef, signal: AbortSignal): Promise<void>;
  /** For the evidence of a failed node. Undefined if the Node is gone. */
  report?(nodeName: string): Promise<NodeReport | undefined>;
  /** The permissions for a drain that we lack. It changes nothing. */
  lacks?(): Promise<string[]>;
  /** A Kubernetes Event on the Node. */
  announce(node: NodeRef, event: { reason: string; message: string; warning: boolean }): Promise<void>;
}
