import type { Policy } from '../rollout/model/policy.ts';
import type { Schedule } from '../rollout/model/schedule.ts';
import type { Clock } from './clock.ts';
import type { Cluster } from './cluster.ts';
import type { TakeEvidence } from './evidence.ts';
import type { Check, HealthProbe } from './health.ts';
import type { Hook } from './hook.ts';
import type { Log, Notifier } from './notifier.ts';
import type { ImageFeed, Pool } from './pool.ts';
import type { Store } from './store.ts';
import type { Workflow } from './workflow.ts';

export interface Fleet {
  /** Holds the one record that pools share. */
  readonly store: Store;
  /** Absent: no limit. */
  readonly maxRollouts?: number | undefined;
  readonly maxPerCluster: number;
  /** The same for all pools of one cluster; absent without Kubernetes. */
  readonly cluster?: string | undefined;
}

/** One pool and all that the engine needs for it. `pool`, `cluster` and the like connect on first use, and only once. */
export interface Site {
  readonly name: string;
  readonly policy: Policy;
  readonly schedule: Schedule;
  readonly store: Store;
  readonly fleet: Fleet;
  readonly pool: () => Promise<Pool>;
  /** Where these credentials and this config lead. A rollout goes on only where it began. */
  readonly locate?: (() => Promise<string | undefined>) | undefined;
  readonly images?: (() => Promise<ImageFeed>) | undefined;
  readonly cluster?: (() => Promise<Cluster>) | undefined;
  /** Absent: the local runner, where whoever asks for work drives it. */
  readonly workflow?: (() => Promise<Workflow>) | undefined;
  readonly probe: HealthProbe;
  readonly check: Check;
  /** Needed only where the policy has hooks. */
  readonly hook?: Hook | undefined;
  /** Absent: none is taken. */
  readonly evidence?: TakeEvidence | undefined;
  readonly notifiers: readonly Notifier[];
  readonly log: Log;
  readonly clock: Clock;
}
