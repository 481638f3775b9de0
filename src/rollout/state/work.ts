import * as z from 'zod';
import { jsonSchema } from '../model/json.ts';
import { byId, fields, ids, listOf, time } from './fields.ts';
import { durationsSchema } from './health.ts';
import { hookRunsSchema } from './hooks.ts';
import { ledgerSchema } from './ledger.ts';

export const drainSchema = fields({
  startedAt: time,
  /** Where `drain.timeout` counts from. The end of a halt moves it, and so does time in which no step worked on it. */
  timedFrom: time,
  /** When a step last worked on it, to within a few seconds. */
  triedAt: time.optional(),
  /** Set at the first sight of its pods with our cordon in place. */
  cordonedAt: time.optional(),
  /** The pods that were there then and tolerate the cordon. Any other such pod has come back. */
  tolerant: ids,
  volumes: ids,
  /** For each evicted workload: the Ready pods that it lacked already, how many Ready ones it had here, and the template of one of those. */
  workloads: byId(z.tuple([z.int(), z.int(), z.string().optional()]).readonly()),
  /** For those whose size we cannot read: how many pods they had. */
  had: byId(z.int()).optional(),
  /** Those whose pods go by this node's place: by a spread, or by a volume's zone or machine. */
  placeBound: ids.optional(),
  /** What the evicted pods lack: room, or a successor from their owner. */
  lacks: z.enum(['room', 'successor']).optional(),
  /** It is empty, and its pods get their room only once it is gone. */
  makesRoom: z.literal(true).optional(),
  restarted: ids,
  /** The API server's words for the evictions that it last refused, by pod UID. */
  refusals: byId(z.string()),
  waitingFor: z.string().optional(),
  wayOut: z.string().optional(),
  blocked: z.boolean(),
  drainedAt: time.optional(),
});
export type Drain = z.infer<typeof drainSchema>;

/** Our changes to the pool. Those to a Kubernetes Node are noted on that Node, in the same write. */
export const undoSchema = fields({
  /** Every node but these was protected by us. */
  protectedExcept: ids.optional(),
  maximum: fields({ was: z.int(), set: z.int() }).optional(),
  settings: byId(fields({ was: z.string(), ours: ids })),
  changedAt: time,
});
export type Undo = z.infer<typeof undoSchema>;

/** What makes a node's drain slow or risky. */
const difficultySchema = fields({
  graceMs: z.number(),
  blocked: z.boolean(),
  zonal: z.boolean(),
  /** What keeps the node from being drained at all. */
  tie: fields({ text: z.string(), wayOut: z.string() }).optional(),
});
export type Difficulty = z.infer<typeof difficultySchema>;

/** What the pods of the old nodes up to `cursor` say about draining them. Only the exceptions are kept. */
export const podScanSchema = fields({ cursor: z.string(), hard: byId(difficultySchema) });
export type PodScan = z.infer<typeof podScanSchema>;

/** On a supervised pool: our last call to begin or revert, the calls in a row with no gain, and the nodes left then. */
export const providerCallsSchema = fields({ at: time, times: z.int(), left: z.int().optional() });

/** A workload whose pods were left with nowhere to run, because only their node's removal could make room. */
const displacedSchema = fields({ lackedBefore: z.int(), had: z.int().optional(), since: time });
export type Displaced = z.infer<typeof displacedSchema>;

/** One kind of write that has failed `times` in a row, last `at`. */
const failingWriteSchema = fields({ since: time, at: time, times: z.int(), answered: z.boolean(), words: z.string() });
export type FailingWrite = z.infer<typeof failingWriteSchema>;

/** The replacing itself. A planner gives the next value, and `transition` resets parts of it. */
export const workSchema = fields({
  ledger: ledgerSchema,
  undo: undoSchema,
  drains: byId(drainSchema),
  drainTimes: durationsSchema,
  /** By `hookKey`. */
  hooks: hookRunsSchema.optional(),
  displaced: byId(displacedSchema).optional(),
  /** Surge nodes in a row that were replaced, because no zonal pod could use their zone. */
  zoneDraws: z.int().optional(),
  /** Nodes to replace whatever their revision. */
  toReplace: ids,
  /** Nodes that an interrupted drain had emptied, so that they go first if any must. */
  emptied: ids,
  /** Old nodes that we gave up on, and why. */
  skipped: byId(z.string()),
  /** The same for those that a person skipped. Only the `resume` at the rollout's end takes them up again. */
  leftForLater: byId(z.string()).optional(),
  /** The nodes whose pods are deleted past their budgets, and who said so. */
  forced: byId(z.string()).optional(),
  /** This rollout has tried to keep a failed machine. */
  hasKept: z.literal(true).optional(),
  podScan: podScanSchema,
  /** Nodes that were replaced once more to even out the zones. */
  rebalanced: z.int(),
  /** Drains of nodes that ran a wrong revision. Far more than the pool has means that it launches such nodes. */
  wrongRevisionDrains: z.int(),
  /** This rollout has at some time resized the pool, removed a node, or had the provider begin. */
  changedPool: z.boolean(),
  providerCalls: providerCallsSchema.optional(),
  /** The cloud's handles for our writes that are still running. */
  operations: listOf(jsonSchema),
  lastWriteAt: time,
  /** When the pool's rate limit will have refilled all that our writes took from it. */
  writesRefilledAt: time.optional(),
  /** By the kind of action. */
  failingWrites: byId(failingWriteSchema).optional(),
  /** Since when nothing is in flight and nothing can begin. */
  stalledSince: time.optional(),
  launchError: z.string().optional(),
  /** How often someone else has taken surge away since `done` nodes were replaced. */
  surgeTaken: fields({ times: z.int(), done: z.int() }).optional(),
  /** Where the cloud turns down a whole resize for want of room: the most surge to ask for. */
  surgeLimit: z.int().optional(),
});
export type Work = z.infer<typeof workSchema>;
