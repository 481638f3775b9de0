import * as z from 'zod';
import { fields, ids, listOf, time } from './fields.ts';
import { haltSchema } from './halts.ts';

export const DIRECTIONS = ['forward', 'back', 'abort'] as const;
export type Direction = (typeof DIRECTIONS)[number];

export const STAGES = ['green', 'replace', 'soak', 'delete', 'close'] as const;
export type Stage = (typeof STAGES)[number];

export const soakSchema = fields({
  kind: z.enum(['batch', 'checkpoint', 'pool']),
  /** How many nodes were replaced when it began. */
  upTo: z.int(),
  since: time,
  until: time,
});
export type Soak = z.infer<typeof soakSchema>;

/** Where a rollout stands. Only `transition` changes it. */
export const lifecycleSchema = fields({
  direction: z.enum(DIRECTIONS),
  stage: z.enum(STAGES),
  /** At most one of each cause. While there is any, no node is launched, drained or removed. */
  halts: listOf(haltSchema),
  /** Set exactly while there are halts. */
  haltedSince: time.optional(),
  /** Why the rollback or abort began. */
  reason: z.string().optional(),
  /** The revisions that this rollout has tried and that are not known to be good. A rollback replaces their nodes. */
  onTrial: ids,
  /** What the owner's definition launched at the last look. A change of it is a newer revision. */
  owner: fields({ revision: z.string(), readAt: time }),
  wayBack: fields({ checked: z.boolean(), obstacle: z.string().optional() }),
  /** Who had paused the fleet at the last look. */
  fleetPausedBy: z.string().optional(),
  /** The newest launch time when this direction began, on the cloud's clock. A node launched later is new. */
  newestLaunchAt: time,
  /** The nodes then whose revision may stay. Any other is new too: one from a warm pool was launched long before. */
  nodesBefore: ids.optional(),
  /** How many nodes were outdated when this direction began. */
  total: z.int(),
  soak: soakSchema.optional(),
  /** A person has approved the present soak. */
  approved: z.boolean(),
  /** How many nodes, and how many checkpoints, lie behind the last soak that was passed. */
  nodesPassed: z.int(),
  checkpointsPassed: z.int(),
  /** Nodes beyond the desired size that could not be drained when the `close` stage began. */
  undrainable: z.int().optional(),
  /** The last soak ended before any new node had served, as in an empty pool, so it proved nothing. */
  unproven: z.literal(true).optional(),
  /** While the cluster is out of reach, machines that must go are removed undrained (`--force`) or kept (`release`). */
  withoutCluster: z.enum(['remove', 'keep']).optional(),
  /** Time spent soaking or halted. */
  waitedMs: z.number(),
});
export type Lifecycle = z.infer<typeof lifecycleSchema>;
