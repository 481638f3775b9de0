import type * as z from 'zod';
import type { Json } from '../rollout/model/json.ts';
import type { Policy } from '../rollout/model/policy.ts';
import type { Env } from './env.ts';
import type { Check } from './health.ts';
import type { ImageFeed, Pool } from './pool.ts';
import type { Store } from './store.ts';
import type { Workflow } from './workflow.ts';

export interface Follow {
  readonly image: Json;
  readonly minAgeMs: number;
}

/** A pool as the config names it, such as `{kind: 'aws', address: {autoScalingGroup: 'workers'}}`. */
export interface PoolSpec {
  readonly name: string;
  readonly kind: string;
  readonly address: Json;
  /** `supervise`: the provider replaces the nodes. */
  readonly mode: 'replace' | 'supervise';
  readonly follow?: Follow | undefined;
  readonly policy: Policy;
  /** The policy keys that the user wrote, such as `maxSurge` or `drain.timeout`. The rest are defaults. */
  readonly written: readonly string[];
}

export interface PoolKind {
  readonly address: z.ZodType;
  /** Its machines belong to a service, so it is always supervised. */
  readonly managed: boolean;
  /** It is a NodePool of Karpenter's: its cluster has all of it, and we release its nodes one by one. */
  readonly inCluster?: boolean;
  /** It can set a failed machine aside, for `keepFailed`. */
  readonly keepsFailed?: boolean;
  /** `follow.image`, where this kind can follow one. */
  readonly image?: z.ZodType;
  /** The written keys that the provider cannot honour, each with its limit. */
  readonly refusals?: (pool: PoolSpec) => { key: string; message: string }[];
}

/** What a cloud adds to the config, and the way to the rest of it. It loads no SDK. */
export interface CloudManifest {
  /** Also its value for `runner`. */
  readonly name: string;
  /** Of its state URLs, such as `s3`. */
  readonly scheme: string;
  /** By the key that names such a pool. */
  readonly pools: Readonly<Record<string, PoolKind>>;
  /** By the key under `kubernetes` that names such a cluster. */
  readonly clusters: Readonly<Record<string, z.ZodType>>;
  /** A name that is the same however the config writes that cluster. Undefined if the address alone identifies it. */
  readonly clusterName: (kind: string, address: Json, pool: PoolSpec) => string | undefined;
  /** The kinds of `checks` that it measures. */
  readonly checks: readonly string[];
  /** Its part of `deployment`: how the CLI finds the deployed workflow. */
  readonly deployment: z.ZodType;
  /** The secret, as a cluster's address, in which its functions find the contexts that pools name. */
  readonly storedKubeconfig?: (deployment: Json) => { kind: string; address: Json } | undefined;
  /** Whether an event comes from this cloud, whatever it says. */
  readonly sends: (event: unknown) => boolean;
  readonly open: (env: Env) => Promise<Cloud>;
}

/** How to reach an API server. */
export type ClusterAccess =
  /** Without a path, `KUBECONFIG` or the usual file. */
  | { readonly kind: 'file'; readonly path?: string | undefined; readonly context?: string | undefined }
  | { readonly kind: 'text'; readonly kubeconfig: string; readonly context?: string | undefined }
  | {
      readonly kind: 'token';
      readonly name: string;
      readonly server: string;
      /** PEM, in base64. */
      readonly caData: string;
      readonly token: () => Promise<{ value: string; expiresAt: number }>;
    };

export interface FoundPool {
  readonly name: string;
  readonly kind: string;
  readonly address: Json;
  readonly size: number;
  readonly tags: Readonly<Record<string, string>>;
  /** What belongs under `kubernetes`, where the cloud knows the pool's cluster. */
  readonly kubernetes?: Json | undefined;
}

/** One cloud, through its SDKs. It parses each address again with its manifest's schema. */
export interface Cloud {
  pool(spec: PoolSpec): Promise<Pool>;
  /** Names the pool with its account, subscription or project, the same for every caller, whether or not it exists. */
  locate?(spec: PoolSpec): Promise<string>;
  imageFeed(spec: PoolSpec, follow: Follow): Promise<ImageFeed>;
  store(url: string): Promise<Store>;
  workflow(deployment: Json | undefined): Promise<Workflow>;
  clusterAccess(kind: string, address: Json, pool: PoolSpec): Promise<ClusterAccess>;
  readonly check?: Check;
  /** What a machine of this pool last wrote to its serial console. */
  consoleOutput?(spec: PoolSpec, providerId: string): Promise<string>;
  /** The names of those pools that an event may concern. Fails as `invalid` for one that it does not know. */
  concerns(event: unknown, pools: readonly PoolSpec[]): Promise<string[]>;
  /** The pools in a region, subscription or project, for `init`. */
  discover(scope: string | undefined): Promise<FoundPool[]>;
}
