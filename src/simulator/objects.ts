import type { Mark, Resources, SmokeRun, Taint, Toleration } from '../rollout/model/cluster.ts';
import type { Departure, Machine } from './machine.ts';

// What the simulated cluster holds.

export interface SimNode {
  readonly name: string;
  readonly machine: Machine;
  readonly labels: Record<string, string>;
  readonly pods: Set<SimPod>;
  readonly attached: Set<string>;
  readonly joinedAt: number;
  ready: boolean;
  readySince: number;
  faults: string[];
  /** The marks that noderoll has set. */
  marks: readonly Mark[];
  /** Those that its machine brings, and those of the node controller. */
  taints: readonly Taint[];
  cordonedByOther: boolean;
  offers: Resources;
}

export interface SimVolume {
  readonly name: string;
  readonly claim: string;
  readonly zone?: string | undefined;
  /** Present: it lives on this Node's machine. */
  readonly node?: SimNode | undefined;
  /** How that machine ended. */
  lost?: Departure;
}

/** What is wrong with a pod wherever it runs. */
export type Ailment = 'crashes' | 'flaps' | 'never-ready' | 'no-such-image';

/** One version of a workload's pod template. For a Deployment, that is a ReplicaSet. */
export interface SimTemplate {
  readonly id: string;
  /** The key of its pods' own controller. */
  readonly owner: string;
  ailment: Ailment | undefined;
  /** How many pods it should have. Only a ReplicaSet has a size of its own. */
  desired: number;
}

export interface SimPod {
  readonly name: string;
  /** A member's successor has its name, and another UID. */
  readonly uid: string;
  readonly workload: SimWorkload;
  readonly template: SimTemplate;
  readonly createdAt: number;
  /** Its ordinal in a StatefulSet, or with an operator. */
  readonly member: number | undefined;
  volume?: SimVolume | undefined;
  node?: SimNode | undefined;
  placedAt?: number | undefined;
  /** When its kubelet will have started it, if nothing stands in the way. */
  startsAt?: number | undefined;
  startedAt?: number | undefined;
  ready: boolean;
  unreadySince?: number | undefined;
  crashing: boolean;
  crashedAt?: number | undefined;
  waiting?: 'ContainerCreating' | 'ImagePullBackOff' | undefined;
  goneBy?: number | undefined;
}

export interface SimSmokeRun {
  readonly nodeName: string;
  outcome: Omit<SmokeRun, 'name'>;
}

export type Topology = 'host' | 'zone';

export interface WorkloadSpec {
  readonly name: string;
  readonly replicas: number;
  /** `managed`, the default, is a Deployment. An `operator` has a kind of its own, whose size nobody else can read. */
  readonly kind?: 'managed' | 'stateful' | 'operator' | 'job' | 'daemon' | 'bare';
  /** One budget for each: how many pods must stay Ready. */
  budgets?: number[];
  readonly graceMs?: number;
  /** From a pod's placing until it is Ready, where that differs from the cluster's. */
  readonly startMs?: number;
  /** A number protects a pod until it is that many milliseconds old. */
  doNotDisrupt?: boolean | number;
  /** An admission webhook's refusal of evictions. */
  webhook?: string | undefined;
  readonly ailment?: Ailment;
  /** Only this member has the ailment. */
  readonly brokenMember?: number;
  /** A member is made only while those before it are Ready, as under a StatefulSet's `OrderedReady`. */
  readonly ordered?: boolean;

  readonly toleratesCordon?: boolean;
  readonly tolerations?: readonly Toleration[];
  readonly requires?: Readonly<Record<string, string>>;
  readonly requests?: Resources;
  /** A required anti-affinity to its own pods. */
  readonly onePer?: Topology;
  /** A `DoNotSchedule` spread constraint. */
  readonly spread?: { readonly over: Topology; readonly maxSkew: number };
  readonly hostPort?: number;
  /** Its template names the Node, so its pods pass the scheduler by. */
  readonly nodeName?: string;

  /** Each pod has a volume, which takes this long to detach. */
  readonly detachMs?: number;
  /** Its volumes are bound to this zone. */
  readonly zone?: string;
  /** Each member has a volume, bound to the zone or the machine where it first ran. */
  readonly volumes?: 'zonal' | 'local';
  /** Where its first pods run, by machine id. */
  readonly on?: readonly string[];
}

export interface SimWorkload extends WorkloadSpec {
  readonly pods: Set<SimPod>;
  /** Oldest first. */
  readonly templates: SimTemplate[];
  /** What each member is made from. A release moves them on one at a time. */
  readonly memberTemplates: SimTemplate[];
  readonly memberVolumes: Map<number, SimVolume>;
  template: SimTemplate;
  replicas: number;
  made: number;
  /** When one of its pods last turned Ready. */
  gotReadyAt: number;
}

export const DEFAULT_GRACE_MS = 30_000;

export function hasMembers({ kind }: WorkloadSpec): boolean {
  return kind === 'stateful' || kind === 'operator';
}

export function isDeployment({ kind = 'managed' }: WorkloadSpec): boolean {
  return kind === 'managed';
}

export function isTerminating({ goneBy }: SimPod): boolean {
  return goneBy !== undefined;
}

export function countReady(pods: Iterable<SimPod>): number {
  let ready = 0;
  for (const pod of pods) if (pod.ready && !isTerminating(pod)) ready += 1;
  return ready;
}
