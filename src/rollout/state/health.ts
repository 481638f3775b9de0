import * as z from 'zod';
import { baselineSchema } from './baseline.ts';
import { comparisonSchema } from './comparison.ts';
import { byId, fields, ids, listOf, time } from './fields.ts';

/** What earlier steps saw of a node that is booting or failing. */
const nodeHistorySchema = fields({
  /** When it began to boot, or to fail. */
  since: time,
  wasHealthy: z.boolean(),
  /** Passes in a row if positive, failures in a row if negative; at most one an interval. Failures count once it has been healthy. */
  streak: z.int(),
  /** While it boots: since when it has failed as it does now, or at all once its time is over. */
  failingSince: time.optional(),
  countedAt: time,
  /** How long it may boot, where that is not the policy's `bootTimeoutMs`. */
  allowedMs: z.number().optional(),
  detail: z.string().optional(),
});
export type NodeHistory = z.infer<typeof nodeHistorySchema>;

/** A node that failed by a pod, which is being tried on an old node. `stuck`: it never started, and did not crash. */
const retrySchema = fields({
  workload: z.string(),
  template: z.string(),
  stuck: z.boolean(),
  /** No container of it has run, for whatever reason. */
  neverRan: z.boolean().optional(),
  /** It ran well for a while before it crashed. */
  wasReady: z.boolean().optional(),
  /** The name of a StatefulSet's pod. Each has its own data, so only its own successor says anything. */
  member: z.string().optional(),
  /** The node failed in a checkpoint's soak, which the retry has ended. */
  inCheckpoint: z.boolean().optional(),
  since: time,
});
export type Retry = z.infer<typeof retrySchema>;

/** Pods of one template that fail, with no control to say whose fault that is. */
const doubtSchema = fields({
  workload: z.string(),
  text: z.string(),
  pods: z.int(),
  accepted: z.literal(true).optional(),
});
export type Doubt = z.infer<typeof doubtSchema>;

/** A new node's smoke test. After a failure it is run on an old node, and if it passes there, on the new one again. */
const smokeTestSchema = fields({
  turn: z.enum(['first', 'control', 'second', 'failed']),
  /** The name of this turn's run, and its Node. */
  run: z.string(),
  nodeName: z.string(),
  /** When a step first saw that run. */
  seenAt: time.optional(),
  /** Why it failed on the new node. */
  failure: z.string().optional(),
});
export type SmokeTest = z.infer<typeof smokeTestSchema>;

export const durationsSchema = fields({ count: z.int(), totalMs: z.number() });
export type Durations = z.infer<typeof durationsSchema>;

/** What the gates remember from step to step. `judge` gives the next value, and `transition` resets parts of it. */
export const healthSchema = fields({
  nodes: byId(nodeHistorySchema),
  /** The nodes on trial that have been healthy once. */
  booted: ids.optional(),
  /** Those of them that have passed the smoke test, and those for which `afterHealthy` is done too. */
  smokeTested: ids.optional(),
  accepted: ids.optional(),
  /** By node id. */
  smokeTests: byId(smokeTestSchema).optional(),
  /** Counts the runs, so that no two have one name. */
  smokeRuns: z.int().optional(),
  /** By the check's name. */
  comparisons: byId(comparisonSchema).optional(),
  baseline: baselineSchema.optional(),
  /** The new nodes that failed in this direction, and why. They are replaced even if they recover. */
  failed: byId(z.string()),
  /** How many of those count towards `maxUnhealthyUpgraded`. */
  failures: z.int(),
  /** Format 1 counted failures under some halts, and did not hold them against the limit. */
  failuresUnweighed: z.literal(true).optional(),
  /** Failures in a row, by the check's name. */
  checks: byId(fields({ failures: z.int(), countedAt: time })),
  /** A new node has been healthy in this direction, so a failing check may be its revision's doing. */
  newNodeServed: z.boolean(),
  /** Templates that failed on a new node while they did well on old ones, which may be gone by their next failure. */
  blamed: ids.optional(),
  /** The first templates of pods that we saw Ready on a node of the revision on trial, which may be gone by now. */
  started: ids.optional(),
  /** The nodes on which the last step saw a pod in trouble that may yet settle. The next reads them, out of turn. */
  watched: ids.optional(),
  /** By node id. These are among `failed`, and not yet among `failures`. */
  retries: byId(retrySchema).optional(),
  /** The nodes whose retry has not confirmed their failure, or not yet. They are replaced all the same. */
  unconfirmed: ids.optional(),
  /** By template. */
  doubts: byId(doubtSchema).optional(),
  /** By node id, since when we know that a machine which the pool still lists is gone. */
  reclaimed: byId(time).optional(),
  /** When the last halt was lifted. */
  resumedAt: time.optional(),
  blindSince: time.optional(),
  /** Old nodes failed along with all the others, and no node has passed since. */
  outage: z.literal(true).optional(),
  boots: durationsSchema,
  /** The latest boots in this direction. */
  bootsMs: listOf(z.number()).optional(),
  /** What `bootTimeout: auto` makes of the pool's past boots. */
  learnedBootMs: z.number().optional(),
});
export type HealthState = z.infer<typeof healthSchema>;
