import * as z from 'zod';
import { jsonSchema } from '../model/json.ts';
import { HALT_REASONS } from '../model/phase.ts';
import { policySchema } from '../model/policy.ts';
import { revisionSchema } from '../model/pool.ts';
import { byId, ids, listOf, time } from './fields.ts';
import { ledgerSchema } from './ledger.ts';
import { DIRECTIONS, STAGES, soakSchema } from './lifecycle.ts';
import { lastingFields } from './record.ts';
import { CAUSES, progressSchema, timingsSchema } from './rollout.ts';
import { drainSchema, podScanSchema, providerCallsSchema, undoSchema } from './work.ts';

// A pool's record as format 1 stored it. `migration.ts` says what each field is called now.

const rollout1Schema = z.object({
  id: z.string(),
  cause: z.enum(CAUSES).exclude(['nodes']),
  by: z.string(),
  startedAt: time,
  policy: policySchema,
  forced: z.boolean(),
  from: revisionSchema.optional(),
  to: revisionSchema,
  wanted: z.string(),
  wishedAt: time,
  tried: ids,
  wayBack: z.object({ checked: z.boolean(), obstacle: z.string().optional() }),
  evenZones: z.boolean(),
  leg: z.object({
    kind: z.enum(DIRECTIONS),
    stage: z.enum(STAGES),
    reason: z.string().optional(),
    cutoff: time,
    condemned: ids,
    emptied: ids,
    total: z.int(),
    replaced: z.int(),
    rebalanced: z.int(),
    failed: byId(z.string()),
    failures: z.int(),
    skipped: byId(z.string()),
    passed: z.int(),
    checkpoint: z.int(),
    soak: soakSchema.optional(),
    approved: z.boolean(),
    unshed: z.int().optional(),
    survey: podScanSchema,
    asked: providerCallsSchema.optional(),
  }),
  halt: z.object({ reason: z.enum(HALT_REASONS), text: z.string(), at: time }).optional(),
  ledger: ledgerSchema,
  undo: undoSchema,
  watch: byId(
    z.object({ since: time, proven: z.boolean(), streak: z.int(), countedAt: time, detail: z.string().optional() }),
  ),
  drains: byId(drainSchema.unwrap().extend({ workloads: byId(z.tuple([z.int(), z.int()])) })),
  checks: byId(z.object({ failures: z.int(), countedAt: time })),
  operations: listOf(jsonSchema),
  lastWriteAt: time,
  blindSince: time.optional(),
  outage: z.literal(true).optional(),
  stalledSince: time.optional(),
  launchError: z.string().optional(),
  room: z.int().optional(),
  timings: timingsSchema,
  progress: progressSchema,
});
export type Rollout1 = z.infer<typeof rollout1Schema>;

export const record1Schema = z.object({
  format: z.literal(1),
  ...lastingFields,
  ailing: byId(time),
  told: z.string().optional(),
  rollout: rollout1Schema.optional(),
});
export type Record1 = z.infer<typeof record1Schema>;
