import type { Json } from './json.ts';
import type { Revision } from './pool.ts';

export interface Memory {
  /** Revisions that we saved earlier, for a pool that can no longer read what its nodes came from. */
  readonly revisions: readonly Revision[];
}

export interface Question extends Memory {
  /** What earlier writes returned and the last view still listed. */
  readonly operations: readonly Json[];
  readonly providerHealth: boolean;
  /** Whether to read each node's `healthyIn`. */
  readonly balancers?: boolean | undefined;
  /** Where that takes a call a node: these are the ones to ask about, or if there are none, a few of the others. */
  readonly booting?: readonly string[] | undefined;
  /** Nodes that may be about to count as failed. One that the cloud has taken away must show as `leaving`, from no cache. */
  readonly doubted?: readonly string[] | undefined;
}

/** For a look from outside any rollout. */
export const PLAIN_QUESTION: Question = { revisions: [], operations: [], providerHealth: false };
