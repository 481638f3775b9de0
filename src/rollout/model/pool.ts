import * as z from 'zod';
import type { BlindSpot } from './blind-spot.ts';
import { type Json, jsonSchema } from './json.ts';

/** The tag or label of an image that names one build across regions and clouds. */
export const RELEASE_TAG = 'noderoll-release';

/** What a node is built from, with everything that floats resolved. */
export const revisionSchema = z.object({
  /** A hash of the content: a new version that changes nothing has the same id, and an image that moved another. */
  id: z.string(),
  /** For people, such as `prod-workers-node v8`. */
  label: z.string(),
  image: z.string().optional(),
  /** The value of the image's `RELEASE_TAG`. */
  release: z.string().optional(),
  /** What `plan` compares: `image`, `size`, `userData` (as a hash) and so on. Never a secret. */
  facts: z.record(z.string(), z.string()),
  /** What the adapter needs to launch exactly this again; null if it cannot. It may hold secrets. */
  source: jsonSchema,
});
export type Revision = z.infer<typeof revisionSchema>;

export type NodeState =
  | 'starting'
  | 'running'
  /** Being deleted, or stopped for good. It counts for nothing. */
  | 'leaving'
  /** Taken out of service by a person, and outside the desired size. */
  | 'standby'
  /** Made in advance for a later scale-out (a warm pool), and outside the desired size. */
  | 'spare';

export interface PoolNode {
  /** Never reused for another machine. */
  readonly id: string;
  /** The host name, which a Kubernetes Node without a provider ID is matched by. */
  readonly name: string;
  /** As Kubernetes spells it in `spec.providerID`. */
  readonly providerId: string;
  readonly address?: string | undefined;
  readonly zone: string;
  /** A revision id. A node whose origin cannot be read any more has an id that no pool launches. */
  readonly revision: string;
  readonly state: NodeState;
  /** On the cloud's clock. */
  readonly launchedAt?: number | undefined;
  readonly protected: boolean;
  /** The verdict of the cloud's own probe. Read only when asked for. */
  readonly providerHealth?: 'healthy' | 'unhealthy' | undefined;
  /** The load balancers of the pool in which it is healthy. Read only when asked for, where the cloud tells. */
  readonly healthyIn?: readonly string[] | undefined;
}

/** Something of the pool that would fight a rollout, such as zone rebalancing. The core sets it and puts it back. */
export interface Setting {
  readonly key: string;
  readonly value: string;
  readonly needed: string;
  /** Other values that the adapter itself writes in passing, and a crash could leave. */
  readonly via?: readonly string[] | undefined;
}

/** What a pool can do, and how often it may be called. */
export interface Traits {
  /** `replace` works: a node can go while the desired size stays. */
  readonly replaces: boolean;
  /** `automatic`: the pool protects each new node itself, so a protection says nothing about one node. */
  readonly protection: 'available' | 'automatic' | 'none';
  /** Left to itself, the pool deletes nodes to even out its zones. */
  readonly rebalances: boolean;
  /** The cloud's own repair watches the nodes' health port. */
  readonly repairs: boolean;
  /** The most nodes that one `replace` or `retire` call takes, all or nothing. */
  readonly removeAtOnce: number;
  /** The most nodes that the cloud allows in this pool, surge included. */
  readonly nodeLimit: number;
  readonly readEveryMs: number;
  /** Above zero, the core sends one write to the pool at a time, on average this far apart. */
  readonly writeEveryMs: number;
  /** How many writes may follow each other at once, after a time with none. One, if it is not given. */
  readonly writeBurst?: number | undefined;
  /** How long a read may still show the pool as it was before an answered write. */
  readonly lagMs: number;
}

/** What the pool would launch now. */
export interface PoolHead {
  readonly target: Revision;
  /** The pointer as its owner wrote it, floating parts and all. `point` takes it back. It may hold secrets. */
  readonly definition: Json;
}

/** The provider's own roller, on a pool that we supervise. */
export interface UpgradeView {
  /** `soaking`: only `complete`, `cancel` or time ends it. `stopped`: cancelled or failed, with nothing running. */
  readonly state: 'idle' | 'running' | 'soaking' | 'stopping' | 'stopped';
  /** The provider's own words for its phase or its failure. */
  readonly detail: string;
  readonly cancels: boolean;
  /** The pool takes a definition without replacing a node, so a pin can be lifted. */
  readonly points?: boolean | undefined;
  /** How its guarantees fall short of ours, a sentence each, for `plan`. */
  readonly weaker: readonly string[];
  /** Present where the provider replaces only the nodes that we release to it. Its `state` is then always `idle`. */
  readonly releases?: ReleaseView | undefined;
}

export interface ReleaseView {
  /** The nodes that the provider is free to replace. Undefined while we hold it shut. */
  readonly released: readonly string[] | undefined;
  /** The nodes that it is draining. They show as `leaving`. */
  readonly going: readonly string[];
  /** It is as it should be between rollouts, so `shut` has nothing to do. */
  readonly atRest: boolean;
  /** What may keep it from taking a released node, as a sentence, and for how long its owner means that to last. */
  readonly delay: { readonly text: string; readonly ms: number };
}

/** Whether a change of the pool's definition is its provider's upgrade, so that we cannot write a pin by itself. */
export function providerWritesDefinition({ upgrade }: Pick<PoolView, 'upgrade'>): boolean {
  return upgrade !== undefined && upgrade.releases === undefined;
}

export interface PoolView extends PoolHead {
  /** Counts every write that the pool has answered, even while the operation is still running. */
  readonly desired: number;
  readonly minimum: number;
  /** Absent where the pool has none for `setMaximum` to raise. */
  readonly maximum?: number | undefined;
  readonly zones: readonly string[];
  readonly nodes: readonly PoolNode[];
  /** The revisions that the nodes run, as far as they can be read. */
  readonly revisions: readonly Revision[];
  readonly traits: Traits;
  readonly settings: readonly Setting[];
  /** Why we must keep our hands off, with the way out: another roller, an owner, sizes that are not nodes. */
  readonly conflict?: string | undefined;
  /** Why the pool takes no write just now, such as an operation of its own. */
  readonly busy?: string | undefined;
  /** The cloud's own words for recent launches and operations that failed, newest first. */
  readonly launchErrors: readonly string[];
  /** Those of the operations asked about that are still running. */
  readonly operations: readonly Json[];
  /** What was asked for, and we were not allowed to read. */
  readonly blindSpots?: readonly BlindSpot[] | undefined;
  /** What a rollout risks on this pool, a sentence each. */
  readonly caveats?: readonly string[] | undefined;
  /** Present when the provider replaces the nodes. */
  readonly upgrade?: UpgradeView | undefined;
}

/** Each fact in which two revisions differ. */
export function changesBetween(from: Revision | undefined, to: Revision) {
  return [...new Set([...Object.keys(from?.facts ?? {}), ...Object.keys(to.facts)])]
    .map((what) => ({ what, from: from?.facts[what] ?? null, to: to.facts[what] ?? null }))
    .filter((change) => change.from !== change.to);
}

export function isLive(node: PoolNode): boolean {
  return node.state === 'starting' || node.state === 'running';
}

export function outdatedNodes(pool: PoolView, to: Revision): PoolNode[] {
  return pool.nodes.filter((node) => (isLive(node) || node.state === 'standby') && node.revision !== to.id);
}
