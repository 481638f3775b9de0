import type { NodeAddress } from '../rollout/model/evidence.ts';
import type { Json } from '../rollout/model/json.ts';
import type { Policy } from '../rollout/model/policy.ts';
import type { PoolHead, PoolNode, PoolView, Revision } from '../rollout/model/pool.ts';
import type { Memory, Question } from '../rollout/model/question.ts';

/** Reading a pool. Calls grow with pages, not with nodes. Every method of a pool fails with a `Failure`. */
export interface PoolReader {
  /** Cheap: no nodes. A sweep asks many pools at once, and the adapter may answer them with one call. */
  head(memory: Memory): Promise<PoolHead>;
  observe(question: Question): Promise<PoolView>;
  /** What the pool would launch now if it had this definition. */
  resolve(definition: Json): Promise<Revision>;
  /** The revision that a person means by `start --to`. */
  find(reference: string): Promise<Revision>;
  /** Why the pool could not go back to this revision, if that is so. */
  obstacle(revision: Revision): Promise<string | undefined>;
  /** The permissions to change this pool that we lack. It changes nothing; undefined if the cloud will not tell. */
  lacks?(): Promise<string[] | undefined>;
}

/** One attempt at a write. */
export interface Attempt {
  /** Unique to this write, for APIs that take a request ID. */
  readonly id: string;
  /** Aborts when the step's lease is over. Nothing may be sent after that. */
  readonly signal: AbortSignal;
}

/** A handle to ask `observe` about, where a write goes on after its answer. A write never waits for that. */
export type Operation = Json | undefined;

/** A pool whose nodes we replace. `resize`, `replace` and `retire` are sent once, with no retry by the SDK. */
export interface NodePool extends PoolReader {
  readonly kind: 'nodes';
  /** Fails as `conflict` unless the desired size is still `from`. */
  resize(change: { from: number; to: number }, attempt: Attempt): Promise<Operation>;
  /** Deletes nodes and keeps the desired size. Also deletes `spare` nodes. Fails as `missing` if they were gone. */
  replace(nodes: readonly PoolNode[], attempt: Attempt): Promise<Operation>;
  /** Deletes nodes and lowers the desired size by as many. Fails as `missing` if they were gone. */
  retire(nodes: readonly PoolNode[], attempt: Attempt): Promise<Operation>;
  /** For `keepFailed`. As `replace`, or with `lowersSize` as `retire`, but the machine runs on, out of every load balancer. */
  setAside?(node: PoolNode, lowersSize: boolean, attempt: Attempt): Promise<Operation>;
  /** Deletes a machine that was set aside. False if it is gone, or in the pool's service again. */
  discard?(node: NodeAddress, attempt: Attempt): Promise<boolean>;
  /** Passes over nodes that are gone or cannot take it yet. */
  protect(nodes: readonly PoolNode[], on: boolean, attempt: Attempt): Promise<Operation>;
  /** Never lowers it below the desired size. */
  setMaximum(maximum: number, attempt: Attempt): Promise<Operation>;
  /** Writes one of the view's `settings`. */
  adjust(key: string, value: string, attempt: Attempt): Promise<Operation>;
  /** Makes the pool launch exactly this revision, without changing what other pools launch. Safe to repeat. */
  pin(revision: Revision, attempt: Attempt): Promise<Operation>;
  /** Gives the pool a definition that `head` or an image feed returned. Safe to repeat. */
  point(definition: Json, attempt: Attempt): Promise<Operation>;
  /** Whether `pin` could have written this definition for the revision: nothing in it floats, and it is no later copy. */
  namesExactly?(definition: Json, revision: Revision): Promise<boolean>;
}

export interface Difference {
  readonly setting: string;
  readonly is: string;
  readonly shouldBe: string;
}

/** A pool whose provider replaces the nodes. Its view has `upgrade`. */
export interface ProviderUpgrade extends PoolReader {
  readonly kind: 'provider';
  /** Where the provider's settings differ from the policy. */
  differences(): Promise<Difference[]>;
  /** Writes the policy to the provider's settings. */
  configure(attempt: Attempt): Promise<Operation>;
  /** Has the provider bring every node to the revision. Fails as `conflict` while another operation runs. */
  begin(to: Revision, policy: Policy, attempt: Attempt): Promise<Operation>;
  cancel(attempt: Attempt): Promise<Operation>;
  /** Goes back to a revision, after an upgrade that was cancelled, failed or ran to its end. */
  revert(to: Revision, policy: Policy, attempt: Attempt): Promise<Operation>;
  /** Ends the provider's soak early. */
  complete(attempt: Attempt): Promise<Operation>;
  /** Where the view has `releases`, these four take the place of `begin`, `cancel`, `revert` and `complete`. Each is safe to repeat. */
  pin?(revision: Revision, attempt: Attempt): Promise<Operation>;
  /** Works towards letting the provider replace these nodes and no other. It may take several calls. */
  release?(nodes: readonly PoolNode[], attempt: Attempt): Promise<Operation>;
  /** Works towards how the pool is between rollouts. It may take several calls. */
  shut?(attempt: Attempt): Promise<Operation>;
  /** Takes away all that is ours, our hold on the provider included. */
  letGo?(attempt: Attempt): Promise<void>;
  /** As a `NodePool`'s. Only where that replaces no node; the view's `upgrade.points` then says so. */
  point?(definition: Json, attempt: Attempt): Promise<Operation>;
  namesExactly?(definition: Json, revision: Revision): Promise<boolean>;
}

export type Pool = NodePool | ProviderUpgrade;

export interface Image {
  readonly id: string;
  readonly createdAt: number;
}

/** The images that a pool follows. */
export interface ImageFeed {
  readonly minAgeMs: number;
  /** The newest usable image made by then, unless the pool's revision has it already, or a newer one. */
  newest(madeBy: number, current: Revision): Promise<Image | undefined>;
  /** A definition that differs from this one in the image alone. Makes what that needs; safe to repeat. */
  derive(definition: Json, image: Image): Promise<Json>;
}
