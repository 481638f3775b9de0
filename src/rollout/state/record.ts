import * as z from 'zod';
import { FORMAT } from '../model/format.ts';
import { jsonSchema } from '../model/json.ts';
import { HALT_REASONS, OUTCOMES, PHASES } from '../model/phase.ts';
import { policySchema } from '../model/policy.ts';
import { revisionSchema } from '../model/pool.ts';
import { entrySchema } from './journal.ts';

const time = z.number();
const ids = z.array(z.string());
const byId = <T extends z.ZodType>(value: T) => z.record(z.string(), value);
const nodeRef = z.object({ name: z.string(), uid: z.string() });

const requestSchema = z.object({
  id: z.string(),
  /** `look` comes from events and sweeps, `examine` from `doctor`, and the rest from the commands of their names. */
  kind: z.enum(['look', 'start', 'pause', 'resume', 'approve', 'abort', 'rollback', 'release', 'examine']),
  by: z.string(),
  at: time,
  notBefore: time.optional(),
  to: z.string().optional(),
  force: z.boolean().optional(),
  refresh: z.boolean().optional(),
});
export type Request = z.infer<typeof requestSchema>;

/** A node that is young or failing. */
const watchSchema = z.object({
  since: time,
  /** It has been healthy once. */
  proven: z.boolean(),
  /** Passes in a row if positive, failures in a row if negative; at most one an interval. */
  streak: z.int(),
  countedAt: time,
  detail: z.string().optional(),
});
export type Watch = z.infer<typeof watchSchema>;

const drainSchema = z.object({
  startedAt: time,
  /** Where `drain.timeout` counts from; `resume` moves it. */
  timedFrom: time,
  /** Set at the first sight of its pods with our cordon in place. */
  cordonedAt: time.optional(),
  /** The pods that were there then and tolerate the cordon. Any other such pod has come back. */
  tolerant: ids,
  volumes: ids,
  /** For each evicted workload: the Ready pods that it lacked already, and how many it had here. */
  workloads: byId(z.tuple([z.int(), z.int()])),
  restarted: ids,
  /** The API server's words for the evictions that it last refused, by pod UID. */
  refusals: byId(z.string()),
  waitingFor: z.string().optional(),
  wayOut: z.string().optional(),
  blocked: z.boolean(),
  drainedAt: time.optional(),
});
export type Drain = z.infer<typeof drainSchema>;

/** A node that we deleted, until it and its Kubernetes Node are gone. */
const removalSchema = z.object({
  providerId: z.string(),
  node: nodeRef.optional(),
  at: time,
  lowersSize: z.boolean(),
  confirmed: z.boolean(),
});
export type Removal = z.infer<typeof removalSchema>;

const ledgerSchema = z.object({
  /** The desired size as we last knew it. */
  desired: z.int(),
  /** Our part of that: the pool's own size is `desired - held`. Negative while we owe it a node. */
  held: z.int(),
  /** Reads from before this time, and `lagMs` after it, may be out of date. */
  changedAt: time,
  /** A resize that was sent and not answered. */
  resizing: z.object({ from: z.int(), to: z.int() }).optional(),
  removed: byId(removalSchema),
});
export type Ledger = z.infer<typeof ledgerSchema>;

/** Our changes to the pool. Those to a Kubernetes Node are noted on that Node, in the same write. */
const undoSchema = z.object({
  /** Every node but these was protected by us. */
  protectedExcept: ids.optional(),
  maximum: z.object({ was: z.int(), set: z.int() }).optional(),
  settings: byId(z.object({ was: z.string(), ours: ids })),
  changedAt: time,
});

/** One direction of a rollout. A rollback, an abort and a newer revision each begin a new leg. */
const legSchema = z.object({
  kind: z.enum(['forward', 'back', 'abort']),
  stage: z.enum(['green', 'replace', 'soak', 'delete', 'close']),
  /** Why a rollback or abort began. */
  reason: z.string().optional(),
  /** The newest launch time when the leg began, on the cloud's clock. */
  cutoff: time,
  /** Nodes to replace whatever their revision. */
  condemned: ids,
  /** Nodes that an interrupted drain had emptied, so that they go first if any must. */
  emptied: ids,
  total: z.int(),
  replaced: z.int(),
  rebalanced: z.int(),
  failed: byId(z.string()),
  failures: z.int(),
  /** Old nodes that we gave up on, and why. */
  skipped: byId(z.string()),
  /** How many nodes, and how many checkpoints, lie behind the last barrier passed. */
  passed: z.int(),
  checkpoint: z.int(),
  soak: z.object({ kind: z.enum(['batch', 'checkpoint', 'pool']), upTo: z.int(), since: time, until: time }).optional(),
  approved: z.boolean(),
  /** Nodes beyond the desired size that could not be drained when the leg came to its close. */
  unshed: z.int().optional(),
  /** What the pods of the old nodes up to `cursor` say about draining them. Only the exceptions are kept. */
  survey: z.object({
    cursor: z.string(),
    hard: byId(z.object({ graceMs: z.number(), blocked: z.boolean(), zonal: z.boolean() })),
  }),
  /** On a supervised pool: our calls to the provider in this leg. */
  asked: z.object({ at: time, times: z.int(), left: z.int().optional() }).optional(),
});
export type Leg = z.infer<typeof legSchema>;

const timingsSchema = z.object({
  boots: z.int(),
  bootMs: z.number(),
  drains: z.int(),
  drainMs: z.number(),
  /** Spent soaking or halted. */
  waitedMs: z.number(),
});
export type Timings = z.infer<typeof timingsSchema>;

const CAUSES = ['change', 'refresh', 'age', 'repair', 'rollback'] as const;
export type Cause = (typeof CAUSES)[number];

const rolloutSchema = z.object({
  id: z.string(),
  cause: z.enum(CAUSES),
  by: z.string(),
  startedAt: time,
  policy: policySchema,
  forced: z.boolean(),
  /** Last known good. */
  from: revisionSchema.optional(),
  to: revisionSchema,
  /** What the owner's definition launched when we last looked. A change of it is a newer revision. */
  wanted: z.string(),
  wishedAt: time,
  /** The revisions on trial in this rollout. */
  tried: ids,
  wayBack: z.object({ checked: z.boolean(), obstacle: z.string().optional() }),
  evenZones: z.boolean(),
  leg: legSchema,
  halt: z.object({ reason: z.enum(HALT_REASONS), text: z.string(), at: time }).optional(),
  ledger: ledgerSchema,
  undo: undoSchema,
  watch: byId(watchSchema),
  drains: byId(drainSchema),
  checks: byId(z.object({ failures: z.int(), countedAt: time })),
  operations: z.array(jsonSchema),
  lastWriteAt: time,
  blindSince: time.optional(),
  /** Old nodes failed along with all the others, and no node has passed since. */
  outage: z.literal(true).optional(),
  stalledSince: time.optional(),
  launchError: z.string().optional(),
  /** Where the cloud turns down a whole resize for want of room: the most surge to ask for. */
  room: z.int().optional(),
  timings: timingsSchema,
  progress: z.object({
    phase: z.enum(PHASES),
    done: z.int(),
    total: z.int(),
    slots: z.int(),
    waitingFor: z.string().optional(),
  }),
});
export type Rollout = z.infer<typeof rolloutSchema>;

const revisionName = revisionSchema.pick({ id: true, label: true });

export const summarySchema = z.object({
  id: z.string(),
  cause: z.enum(CAUSES),
  by: z.string(),
  startedAt: time,
  endedAt: time.optional(),
  outcome: z.enum(OUTCOMES).optional(),
  reason: z.string().optional(),
  from: revisionName.optional(),
  to: revisionName,
  nodes: z.int(),
  slots: z.int(),
  timings: timingsSchema,
});
export type Summary = z.infer<typeof summarySchema>;

const answerSchema = z.object({
  request: z.string(),
  outcome: z.enum(['started', 'up-to-date', 'refused', 'done']),
  reason: z.string(),
  rollout: z.string().optional(),
  revision: revisionName.optional(),
});
export type Answer = z.infer<typeof answerSchema>;

const quarantineSchema = revisionSchema
  .pick({ id: true, label: true, image: true, release: true })
  .extend({ reason: z.string(), at: time, blamesImage: z.boolean() });
export type Quarantine = z.infer<typeof quarantineSchema>;

export const recordSchema = z.object({
  format: z.literal(FORMAT),
  pool: z.string(),
  /** Counts writes, so that no two versions of the record are equal. */
  serial: z.int(),
  entries: z.int(),
  rollouts: z.int(),
  good: revisionSchema.optional(),
  previous: revisionSchema.optional(),
  /** The newest revision that was dealt with. Only another one starts a rollout by itself. */
  seen: revisionSchema.optional(),
  /** The revision that a `start --to` passed over. */
  passedOver: z.string().optional(),
  quarantined: z.array(quarantineSchema),
  pin: z
    .object({
      /** What we pinned the pool to, newest last. */
      revisions: ids,
      label: z.string(),
      /** The owner's own definition. */
      definition: jsonSchema,
      /** Our definition, once a read has shown it. */
      seenAs: z.string().optional(),
      changedAt: time,
    })
    .optional(),
  /** Images that we followed, so that none is offered twice. */
  followed: ids,
  /** Since when each node has failed its health port between rollouts. */
  ailing: byId(time),
  /** The last thing that an idle pool told a person, so that a sweep does not repeat it. */
  told: z.string().optional(),
  requests: z.array(requestSchema),
  answers: z.array(answerSchema),
  rollout: rolloutSchema.optional(),
  last: summarySchema.optional(),
  /** While a step's calls may still land. */
  lease: z.object({ id: z.string(), until: time }).optional(),
  /** The workflow execution that drives the pool. */
  generation: z.int(),
  driver: z.object({ at: time, handle: z.string().optional() }).optional(),
  /** Entries not yet moved to the history. */
  journal: z.array(entrySchema),
});
export type PoolRecord = z.infer<typeof recordSchema>;

export function emptyRecord(pool: string): PoolRecord {
  return {
    format: FORMAT,
    pool,
    serial: 0,
    entries: 0,
    rollouts: 0,
    quarantined: [],
    followed: [],
    ailing: {},
    requests: [],
    answers: [],
    generation: 0,
    journal: [],
  };
}

/** A copy to change. Only the containers are copied: whoever changes a value inside one replaces that value. */
export function draftOf(record: PoolRecord): PoolRecord {
  const { rollout } = record;
  const draft = { ...record, journal: [...record.journal] };
  if (!rollout) return draft;
  const { leg, ledger, undo } = rollout;
  draft.rollout = {
    ...rollout,
    leg: { ...leg, failed: { ...leg.failed }, skipped: { ...leg.skipped } },
    ledger: { ...ledger, removed: { ...ledger.removed } },
    undo: { ...undo, settings: { ...undo.settings } },
    drains: { ...rollout.drains },
  };
  return draft;
}

export function summaryOf(rollout: Rollout): Summary {
  const { id, cause, by, startedAt, from, to, timings, progress } = rollout;
  const name = ({ id, label }: Rollout['to']) => ({ id, label });
  return {
    id,
    cause,
    by,
    startedAt,
    from: from && name(from),
    to: name(to),
    nodes: progress.total,
    slots: progress.slots,
    timings,
  };
}
