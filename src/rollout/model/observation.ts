import type { BlindSpot } from './blind-spot.ts';
import type { ClusterView, LocalVolume, Peer, Pod, SmokeRun, Workload, WorkloadKey } from './cluster.ts';
import type { Policy } from './policy.ts';
import type { PoolView, Revision } from './pool.ts';
import type { CheckResult, ProbeResult } from './probe.ts';
import type { Schedule } from './schedule.ts';

/** What the other pools mean for this one. */
export interface FleetView {
  /** Who paused the fleet. */
  readonly pausedBy?: string | undefined;
  /** Why no rollout may begin just now. */
  readonly full?: string | undefined;
  /** The same for a rollout that has its slot already, and counts only those that began before it. */
  readonly ahead?: string | undefined;
  /** The images and releases that failed on other pools, each with that pool. */
  readonly banned: ReadonlyMap<string, string>;
  /** For each pool that this one comes after: the images and releases that succeeded there. */
  readonly upstream: ReadonlyMap<string, readonly string[]>;
}

/** All that one step knows of the world. */
export interface Observation {
  /** When the pool was read. */
  readonly at: number;
  readonly pool: PoolView;
  /** What `Site.locate` gives. */
  readonly location?: string | undefined;
  /** Rule 13: only the pool and the store were read, for a step that does nothing but stop harm. */
  readonly brief?: boolean | undefined;
  /** What the owner's definition would launch, while the pool may have our pin in its place. */
  readonly floating?: Revision | undefined;
  /** Read for a `release`: the owner's definition names that revision and no other. */
  readonly ownersIsFixed?: boolean | undefined;
  /** What `start --to` names, or why it names nothing. */
  readonly named?: Revision | string | undefined;
  /** Present if the way back was checked. */
  readonly wayBack?: { readonly obstacle: string | undefined } | undefined;
  readonly probes: ReadonlyMap<string, ProbeResult>;
  /** Absent without Kubernetes, and while `clusterError` is set. */
  readonly cluster?: ClusterView | undefined;
  readonly clusterError?: string | undefined;
  /** By Node name, for the nodes that needed a closer look. */
  readonly pods: ReadonlyMap<string, readonly Pod[]>;
  readonly workloads: ReadonlyMap<WorkloadKey, Workload>;
  /** The pods of the workloads that fail or fit nowhere, wherever they run. */
  readonly peers: ReadonlyMap<WorkloadKey, readonly Peer[]>;
  /** By Node name, for booting nodes: the DaemonSets that want a pod there. Absent if we may not list them. */
  readonly daemons?: ReadonlyMap<string, readonly WorkloadKey[]> | undefined;
  readonly localVolumes: ReadonlyMap<string, readonly LocalVolume[]>;
  /** Read at a rollout's first step, and for `doctor` and `plan`. */
  readonly blindSpots: readonly BlindSpot[];
  readonly attachments: ReadonlyMap<string, readonly string[]>;
  /** The pool's smoke tests by name, or why none can be run. Absent if the policy has none, or the cluster was not read. */
  readonly smokeRuns?: ReadonlyMap<string, SmokeRun> | string | undefined;
  /** The runner takes evidence of failed nodes. */
  readonly takesEvidence?: boolean | undefined;
  /** By the names that `distinctlyNamed` gives. */
  readonly checks: ReadonlyMap<string, CheckResult>;
  readonly fleet: FleetView;
  /** The config as it is now. A running rollout keeps its own policy. */
  readonly policy: Policy;
  readonly schedule: Schedule;
}
