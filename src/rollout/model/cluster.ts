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

export interface Taint {
  readonly key: string;
  readonly value?: string | undefined;
  readonly effect: string;
}

export interface Toleration {
  /** Absent: every key. */
  readonly key?: string | undefined;
  readonly operator?: string | undefined;
  readonly value?: string | undefined;
  readonly effect?: string | undefined;
}

/** By Kubernetes' names, such as `cpu` (in cores), `memory` (in bytes) and `nvidia.com/gpu`. */
export type Resources = Readonly<Record<string, number>>;

// Members marked `?` that Kubernetes always has are optional only because users implement `Cluster`.
// `test/contracts/cluster.ts` holds our own implementations to all of them.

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
  /** Those that keep pods off it (`NoSchedule`, `NoExecute`), but for the one that stands for a cordon. */
  readonly taints?: readonly Taint[] | undefined;
  /** Its `allocatable`. */
  readonly offers?: Resources | undefined;
  /** When it last became Ready, while it is. */
  readonly readySince?: number | undefined;
}

export interface ClusterView {
  /** The context or cluster, for messages. */
  readonly name: string;
  /** Its address, which tells two clusters of one name apart. */
  readonly server?: string | undefined;
  readonly version: string;
  /** By the id of the pool's node. */
  readonly nodes: ReadonlyMap<string, ClusterNode>;
  /** Nodes that we marked for this pool and that match none of its machines any more. */
  readonly strays: readonly ClusterNode[];
  /** Every `key=value` on a schedulable Node outside the pool. */
  readonly foreignLabels: ReadonlySet<string>;
  /** Present if one of the pool's Nodes is of the control plane. */
  readonly controlPlane?: ControlPlane | undefined;
}

export interface ControlPlane {
  /** Its Nodes, of any pool, that are cordoned or not Ready. */
  readonly out: readonly string[];
  /** Why the API server does not report itself and etcd ready, if it does not. */
  readonly unready?: string | undefined;
}

export function isControlPlane({ labels }: Pick<ClusterNode, 'labels'>): boolean {
  return 'node-role.kubernetes.io/control-plane' in labels || 'node-role.kubernetes.io/master' in labels;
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

/** How a pod is doing. */
export interface PodState extends PodRef {
  /** The same for pods made from one version of their controller's template. Never a secret. */
  readonly template?: string | undefined;
  readonly createdAt?: number | undefined;
  /** Since when it has not been Ready. If it never was: since its kubelet took it up, or else its creation. */
  readonly unreadySince?: number | undefined;
  /** Why a container has not started, where that is no crash, such as `ContainerCreating`. */
  readonly waiting?: string | undefined;
  /** A container has died of an error more than once, last within 15 minutes. It may be Ready just now. */
  readonly crashedLately?: boolean | undefined;
  readonly phase: 'pending' | 'running' | 'finished';
  readonly ready: boolean;
  /**
   * Kubernetes' reason, such as `CrashLoopBackOff`, while a container keeps dying or cannot be created.
   * Of a finished pod, why its kubelet will never run it, such as `SysctlForbidden`.
   */
  readonly crashing?: string | undefined;
  /** Set once it is terminating: when its grace period ends. */
  readonly goneBy?: number | undefined;
}

/** One of a workload's pods, on whichever Node of the cluster. */
export interface Peer extends PodState {
  /** Absent until it is scheduled. */
  readonly nodeName?: string | undefined;
}

export interface Pod extends PodState {
  readonly kind: 'managed' | 'daemon' | 'mirror' | 'bare';
  readonly workload?: WorkloadKey | undefined;
  readonly graceMs: number;
  readonly budgets: readonly Budget[];
  /** The annotation by which it asks not to be evicted, while that holds. One that cannot be understood holds. */
  readonly doNotDisrupt?: string | undefined;
  readonly toleratesCordon: boolean;
  readonly emptyDir: boolean;
  /** Names of its PersistentVolumes. */
  readonly volumes: readonly string[];
  /** One of its volumes is bound to a zone. */
  readonly zonal: boolean;
  /** Node labels that it cannot be scheduled without: each key must have one of its values. */
  readonly requires: Readonly<Record<string, readonly string[]>>;
  readonly tolerations?: readonly Toleration[] | undefined;
  /** As the scheduler adds them up. */
  readonly requests?: Resources | undefined;
  /** Those of `volumes` that live on its machine and outlive the pod: their data ends with the machine. */
  readonly localVolumes?: readonly string[] | undefined;
  /** Claims, as `namespace/name`, whose volume we cannot find or may not read. Each may be a local one. */
  readonly unreadClaims?: readonly string[] | undefined;
  /** Its template sets `nodeName`, so a successor lands on the same Node, cordon or not. */
  readonly pinnedToNode?: boolean | undefined;
  /** It has a `DoNotSchedule` spread constraint, or a required anti-affinity over more than the host. */
  readonly spreads?: boolean | undefined;
  /** It listens on a port of its machine: `hostPort`, or `hostNetwork`. */
  readonly usesHostPort?: boolean | undefined;
  /** Its `restartPolicy` is not `Always`. */
  readonly mayComplete?: boolean | undefined;
}

/** A pod's own controller: a ReplicaSet's counts are its own, and not its Deployment's. */
export interface Workload {
  /** For people: `Deployment shop/cart` for the ReplicaSet of one. */
  readonly name: string;
  readonly desired: number;
  readonly ready: number;
  /** A one-replica Deployment whose rolling update starts the new pod before it stops the old one. */
  readonly restartable: boolean;
  /** The scheduler's words, if one of its pods has nowhere to go. */
  readonly unschedulable?: string | undefined;
  /** We cannot read how many pods it wants, as with an operator's own kind: `desired` is how many it has. */
  readonly counted?: boolean | undefined;
}

/** A bound PersistentVolume that lives on one machine, whether or not a pod uses it just now. */
export interface LocalVolume {
  readonly name: string;
  /** `namespace/name`. */
  readonly claim: string;
}

export function nameOf(pod: PodRef): string {
  return `${pod.namespace}/${pod.name}`;
}

/** Each node has a copy of its own: the pod of a DaemonSet, or a static one. */
export function isSystemPod({ kind }: Pod): boolean {
  return kind === 'daemon' || kind === 'mirror';
}

/** The same, by the key of a workload or of one of its templates. */
export function isSystemWorkload(key: WorkloadKey): boolean {
  return /^(DaemonSet|StaticPod)[./]/.test(key);
}

/** As for `kubectl drain`: DaemonSet and mirror pods stay, and finished ones have nothing to lose. */
export function mustMove(pod: Pod): boolean {
  return !isSystemPod(pod) && pod.phase !== 'finished';
}

/** The Nodes that have any trace of ours. */
export function markedNodes({ nodes, strays }: ClusterView): ClusterNode[] {
  return [...nodes.values(), ...strays].filter(({ touched }) => touched);
}

/** One run of the pool's smoke test on one Node. */
export interface SmokeRun {
  readonly name: string;
  /** `no-room`: the Node had too little left for it, which says nothing of the Node. */
  readonly state: 'running' | 'passed' | 'failed' | 'no-room';
  /** Why it failed, or what it waits for. */
  readonly reason: string;
  /** The last lines of its output, once it has failed. */
  readonly output?: string | undefined;
}
