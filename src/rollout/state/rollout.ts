import * as z from 'zod';
import { OUTCOMES, PHASES } from '../model/phase.ts';
import { policySchema } from '../model/policy.ts';
import { changesBetween, type Revision, revisionSchema } from '../model/pool.ts';
import { exhibitSchema } from './evidence.ts';
import { fields, listOf, time } from './fields.ts';
import { type HealthState, healthSchema } from './health.ts';
import { lifecycleSchema } from './lifecycle.ts';
import { type Work, workSchema } from './work.ts';

export const CAUSES = ['change', 'refresh', 'age', 'repair', 'rollback', 'nodes'] as const;
export type Cause = (typeof CAUSES)[number];

/** For people to read. No planner or gate goes by it. */
export const progressSchema = fields({
  phase: z.enum(PHASES),
  done: z.int(),
  total: z.int(),
  slots: z.int(),
  waitingFor: z.string().optional(),
});
export type Progress = z.infer<typeof progressSchema>;

export const rolloutSchema = fields({
  id: z.string(),
  cause: z.enum(CAUSES),
  by: z.string(),
  startedAt: time,
  policy: policySchema,
  forced: z.boolean(),
  /** Last known good. */
  from: revisionSchema.optional(),
  /** It stays the same in a rollback, which goes to `from`. */
  to: revisionSchema,
  /** The pool rebalances by itself, and its zones were even at the start: they must end so. */
  evenZones: z.boolean(),
  /** Where it runs. Each part is noted when it is first seen. */
  location: z.string().optional(),
  cluster: fields({ name: z.string(), server: z.string().optional() }).optional(),
  lifecycle: lifecycleSchema,
  health: healthSchema,
  work: workSchema,
  exhibits: listOf(exhibitSchema).optional(),
  progress: progressSchema,
});
export type Rollout = z.infer<typeof rolloutSchema>;

export const timingsSchema = z.object({
  boots: z.int(),
  bootMs: z.number(),
  drains: z.int(),
  drainMs: z.number(),
  /** Spent soaking or halted. */
  waitedMs: z.number(),
});
export type Timings = z.infer<typeof timingsSchema>;

export const revisionNameSchema = revisionSchema.pick({ id: true, label: true });

/** A rollout as the history lists it. */
export const summarySchema = z.object({
  id: z.string(),
  cause: z.enum(CAUSES),
  by: z.string(),
  startedAt: time,
  endedAt: time.optional(),
  outcome: z.enum(OUTCOMES).optional(),
  reason: z.string().optional(),
  from: revisionNameSchema.optional(),
  to: revisionNameSchema,
  nodes: z.int(),
  slots: z.int(),
  timings: timingsSchema,
  /** What differs between the two revisions. */
  changes: z.array(z.object({ what: z.string(), from: z.string().nullable(), to: z.string().nullable() })).optional(),
  /** The first lines of the first failed node's evidence. */
  evidence: z.array(z.string()).optional(),
});
export type Summary = z.infer<typeof summarySchema>;

export function timingsOf({ health: { boots }, work: { drainTimes }, lifecycle }: Rollout): Timings {
  return {
    boots: boots.count,
    bootMs: boots.totalMs,
    drains: drainTimes.count,
    drainMs: drainTimes.totalMs,
    waitedMs: lifecycle.waitedMs,
  };
}

export function summaryOf(rollout: Rollout): Summary {
  const { id, cause, by, startedAt, from, to, progress } = rollout;
  const exhibit = rollout.exhibits?.find(({ lines }) => lines?.length);
  const name = ({ id, label }: Revision) => ({ id, label });
  return {
    id,
    cause,
    by,
    startedAt,
    from: from && name(from),
    to: name(to),
    nodes: progress.total,
    slots: progress.slots,
    timings: timingsOf(rollout),
    changes: changesBetween(from, to),
    evidence: exhibit?.lines?.map((line) => `${exhibit.node.id}: ${line}`),
  };
}

export function withWork(rollout: Rollout, change: Partial<Work>): Rollout {
  return { ...rollout, work: { ...rollout.work, ...change } };
}

export function withHealth(rollout: Rollout, change: Partial<HealthState>): Rollout {
  return { ...rollout, health: { ...rollout.health, ...change } };
}

/** The revision that the present direction brings the pool to. */
export function goalOf(rollout: Rollout): Revision {
  return rollout.lifecycle.direction === 'back' && rollout.from ? rollout.from : rollout.to;
}

/** Repair, `maxNodeAge` and `start --node` replace the nodes that they name, and leave any drift to a person. */
export function isPartial({ cause }: Pick<Rollout, 'cause'>): boolean {
  return cause === 'repair' || cause === 'age' || cause === 'nodes';
}

/** Whether the rollout tries a revision that is not known to be good. */
export function isTrial({ lifecycle, to }: Rollout): boolean {
  return lifecycle.onTrial.includes(to.id);
}

/** The gates watch under every halt, and until a rollout that goes forward has ended. An abort blames nothing. */
export function isGated({ lifecycle: { direction, stage } }: Rollout): boolean {
  return direction === 'forward' || (direction === 'back' && stage !== 'close');
}

export function hasChangedPool({ work }: Rollout): boolean {
  const { held, removed } = work.ledger;
  return work.changedPool || held !== 0 || work.providerCalls !== undefined || Object.keys(removed).length > 0;
}

/** The end of a halt's text. */
export function toGiveUp(rollout: Rollout, poolName: string): string {
  return `To give up: noderoll ${giveUpCommand(rollout)} ${poolName}`;
}

/** The command by which a person gives this rollout up. */
export function giveUpCommand(rollout: Rollout): 'rollback' | 'abort' {
  return rollout.lifecycle.direction === 'forward' && isTrial(rollout) ? 'rollback' : 'abort';
}
