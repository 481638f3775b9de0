import * as z from 'zod';
import { byId, fields, time } from './fields.ts';

/** What earlier steps saw of a node that is young or failing. */
const nodeHistorySchema = fields({
  since: time,
  wasHealthy: z.boolean(),
  /** Passes in a row if positive, failures in a row if negative; at most one an interval. */
  streak: z.int(),
  countedAt: time,
  detail: z.string().optional(),
});
export type NodeHistory = z.infer<typeof nodeHistorySchema>;

export const durationsSchema = fields({ count: z.int(), totalMs: z.number() });
export type Durations = z.infer<typeof durationsSchema>;

/** What the gates remember from step to step. `judge` gives the next value, and `transition` resets parts of it. */
export const healthSchema = fields({
  nodes: byId(nodeHistorySchema),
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
  /** Workloads that crashed on a new node while they did well on old ones, which may be gone by their next crash. */
  crashing: z.array(z.string()).readonly().optional(),
  blindSince: time.optional(),
  /** Old nodes failed along with all the others, and no node has passed since. */
  outage: z.literal(true).optional(),
  boots: durationsSchema,
});
export type HealthState = z.infer<typeof healthSchema>;
