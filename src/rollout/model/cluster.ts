/**
 * What we may put on a Kubernetes Node.
 * `taint`: PreferNoSchedule, so that an evicted pod moves once. `keep`: the cluster autoscaler must not remove it.
 * `exclude`: out of external load balancers.
 */
export type Mark = 'taint' | 'keep' | 'exclude' | 'cordon';

export interface NodeRef {
  readonly name: string;
  readonly uid: string;
}

export interface ClusterNode extends NodeRef {
  readonly ready: boolean;
  /** By anyone. */
  readonly cordoned: boolean;
  /** Being deleted, or about to be by the cluster autoscaler. */
  readonly departing: boolean;
  /** The marks that we asked for and that are in place, whether we set them or found them set. */
  readonly marks: readonly Mark[];
  /** True while any trace of ours is on the Node, even if someone has undone the marks themselves. */
  readonly touched: boolean;
  /** Conditions that report a fault, such as `DiskPressure`. */
  readonly faults: readonly string[];
  readonly kubeletVersion: string;
  readonly address?: string | undefined;
  readonly labels: Readonly<Record<string, string>>;
}

export interface ClusterView {
  /** The context or cluster, for messages. */
  readonly name: string;
  readonly version: string;
  /** By the id of the pool's node. */
  readonly nodes: ReadonlyMap<string, ClusterNode>;
  /** Nodes that we marked for this pool and that match none of its machines any more. */
  readonly strays: readonly ClusterNode[];
  /** Every `key=value` on a schedulable Node outside the pool. */
  readonly foreignLabels: ReadonlySet<string>;
}

export interface PodRef {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
}

export interface Budget {
  /** `namespace/name`. */
  readonly name: string;
  readonly allowed: number;
  readonly healthy: number;
  readonly required: number;
  readonly expected: number;
}

/** A pod's controller as `Kind/namespace/name`, such as `ReplicaSet/shop/cart-5d8f`. */
export type WorkloadKey = string;

export interface Pod extends PodRef {
  readonly kind: 'managed' | 'daemon' | 'mirror' | 'bare';
  readonly workload?: WorkloadKey | undefined;
  readonly phase: 'pending' | 'running' | 'finished';
  readonly ready: boolean;
  /** Kubernetes' reason, such as `CrashLoopBackOff`, while a container keeps dying or cannot be created. */
  readonly crashing?: string | undefined;
  /** Set once it is terminating: when its grace period ends. */
  readonly goneBy?: number | undefined;
  readonly graceMs: number;
  readonly budgets: readonly Budget[];
  /** The annotation by which it asks not to be evicted. */
  readonly doNotDisrupt?: string | undefined;
  readonly toleratesCordon: boolean;
  readonly emptyDir: boolean;
  /** Names of its PersistentVolumes. */
  readonly volumes: readonly string[];
  /** One of its volumes is bound to a zone. */
  readonly zonal: boolean;
  /** Node labels that it cannot be scheduled without: each key must have one of its values. */
  readonly requires: Readonly<Record<string, readonly string[]>>;
}

export interface Workload {
  /** For people: `Deployment shop/cart` for the ReplicaSet of one. */
  readonly name: string;
  readonly desired: number;
  readonly ready: number;
  /** A one-replica Deployment whose rolling update starts the new pod before it stops the old one. */
  readonly restartable: boolean;
  /** The scheduler's words, if one of its pods has nowhere to go. */
  readonly unschedulable?: string | undefined;
}
