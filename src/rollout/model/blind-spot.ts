/** Something that a gate is not allowed to look at. A rollout runs even so, and says it. */
export interface BlindSpot {
  /** Ends a sentence that begins "noderoll cannot see", such as `which DaemonSets belong on a new node`. */
  readonly what: string;
  /** The permission that mends it, as a person would add it. */
  readonly grant: string;
}

export function describeBlindSpot({ what, grant }: BlindSpot): string {
  return `noderoll cannot see ${what}. To mend that, grant: ${grant}`;
}
