import * as z from 'zod';
import { nodeAddressSchema } from '../model/evidence.ts';
import { FORMAT } from '../model/format.ts';
import { jsonSchema } from '../model/json.ts';
import { revisionSchema } from '../model/pool.ts';
import { byId, fields, listOf, time } from './fields.ts';
import { entrySchema } from './journal.ts';
import { revisionNameSchema, rolloutSchema, summarySchema } from './rollout.ts';

const requestSchema = z.object({
  id: z.string(),
  /** `look` comes from events and sweeps, `examine` from `doctor`, and the rest from the commands of their names. */
  kind: z.enum([
    'look',
    'start',
    'pause',
    'resume',
    'approve',
    'abort',
    'rollback',
    'release',
    'examine',
    'skip',
    'force',
  ]),
  by: z.string(),
  at: time,
  notBefore: time.optional(),
  to: z.string().optional(),
  force: z.boolean().optional(),
  refresh: z.boolean().optional(),
  /** With `start`, `skip` and `force`: machines' IDs, or their Nodes' names. */
  nodes: z.array(z.string()).optional(),
  /** With `look`: bring the pin up to date, and start nothing. */
  pinOnly: z.boolean().optional(),
  /** With `resume`: go on under the config's present policy. */
  reconfigure: z.boolean().optional(),
  /** Format 1 filed the same request for `pause POOL` and for `pause --all`. */
  mayBeFleets: z.literal(true).optional(),
});
export type Request = z.infer<typeof requestSchema>;

const findingSchema = z.object({
  check: z.string(),
  result: z.enum(['ok', 'failed', 'unknown']),
  /** For a failure, with its fix. */
  text: z.string(),
});
export type Finding = z.infer<typeof findingSchema>;

const answerSchema = z.object({
  request: z.string(),
  outcome: z.enum(['started', 'up-to-date', 'refused', 'done']),
  reason: z.string(),
  rollout: z.string().optional(),
  revision: revisionNameSchema.optional(),
  /** For `doctor`. Absent where an earlier release answered. */
  findings: z.array(findingSchema).optional(),
});
export type Answer = z.infer<typeof answerSchema>;

const quarantineSchema = revisionSchema
  .pick({ id: true, label: true, image: true, release: true })
  .extend({ reason: z.string(), at: time, blamesImage: z.boolean() });
export type Quarantine = z.infer<typeof quarantineSchema>;

const pinSchema = z.object({
  /** What we pinned the pool to, newest last. */
  revisions: z.array(z.string()),
  label: z.string(),
  /** The owner's own definition. */
  definition: jsonSchema,
  /** Our definition, once a read has shown it. */
  seenAs: z.string().optional(),
  /** Our writes of one definition that no read has shown yet, with the last answer if that was a failure. */
  unseen: z.object({ of: z.string(), since: time, times: z.int(), words: z.string().optional() }).optional(),
  changedAt: time,
});
export type Pin = z.infer<typeof pinSchema>;

/** A failed machine that runs on outside the pool, with its Node cordoned. */
const keptSchema = fields({ node: nodeAddressSchema, uid: z.string().optional(), until: time });
export type Kept = z.infer<typeof keptSchema>;

/** The fields of a pool's record that every format has. */
export const lastingFields = {
  pool: z.string(),
  /** Counts writes, so that no two versions of the record are equal. */
  serial: z.int(),
  /** How many journal entries and rollouts there have ever been. */
  entries: z.int(),
  rollouts: z.int(),
  /** Last known good, and the one before it. */
  good: revisionSchema.optional(),
  previous: revisionSchema.optional(),
  /** The newest revision that was dealt with. Only another one starts a rollout by itself. */
  seen: revisionSchema.optional(),
  /** The revision that a `start --to` passed over. */
  passedOver: z.string().optional(),
  quarantined: z.array(quarantineSchema),
  pin: pinSchema.optional(),
  /** Images that we followed, so that none is offered twice. */
  followed: z.array(z.string()),
  requests: z.array(requestSchema),
  answers: z.array(answerSchema),
  last: summarySchema.optional(),
  /** While a step's calls may still land. */
  lease: z.object({ id: z.string(), until: time }).optional(),
  /** The workflow execution that drives the pool. */
  generation: z.int(),
  driver: z.object({ at: time, handle: z.string().optional() }).optional(),
  /** Entries not yet moved to the history. */
  journal: z.array(entrySchema),
};

export const recordSchema = fields({
  format: z.literal(FORMAT),
  ...lastingFields,
  /** Between rollouts: since when each node has failed its health port. */
  failingSince: byId(time),
  /** Between rollouts: what a person has been told and still holds, so that a sweep does not repeat it. */
  notices: listOf(z.string()),
  /** The last rollout was forced to its end without its cluster, so Nodes may still have our marks. */
  marksLeft: z.literal(true).optional(),
  kept: keptSchema.optional(),
  /** The latest boots of earlier rollouts, all on one type of machine. */
  pastBoots: fields({ machineType: z.string(), ms: listOf(z.number()) }).optional(),
  /** The last quarantines that people lifted. */
  lifted: listOf(fields({ label: z.string(), by: z.string(), at: time })).optional(),
  rollout: rolloutSchema.optional(),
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
    failingSince: {},
    notices: [],
    requests: [],
    answers: [],
    generation: 0,
    journal: [],
  };
}

/** The notices of an idle pool as one text, if it has any. */
export function noticeOf({ notices }: PoolRecord): string | undefined {
  return notices.length > 0 ? notices.join('\n') : undefined;
}
