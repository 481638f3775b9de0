import * as z from 'zod';
import { amountSchema } from './amount.ts';

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export const MAX_NODES = 5000;
export const MAX_SOAK_MS = 7 * DAY_MS;

const ms = z.number().min(0);

/** `tolerance` is a share: with 0.2, new nodes may be a fifth worse than old ones. */
const compareSchema = z.object({
  nodeLabel: z.string(),
  worse: z.enum(['higher', 'lower']),
  tolerance: z.number().min(0),
  warmUpMs: ms,
});
export type CompareSpec = z.infer<typeof compareSchema>;

const smokeTestSchema = z.object({
  image: z.string(),
  command: z.array(z.string()).optional(),
  namespace: z.string(),
  timeoutMs: ms,
  /** The container's limits, such as `nvidia.com/gpu`. */
  resources: z.record(z.string(), z.string()).optional(),
});
export type SmokeTestSpec = z.infer<typeof smokeTestSchema>;

export const HOOK_POINTS = ['afterHealthy', 'beforeDrain', 'afterRemove'] as const;
export type HookPoint = (typeof HOOK_POINTS)[number];

const hookSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('webhook'), url: z.string(), tokenEnv: z.string().optional(), timeoutMs: ms }),
  /** It runs in `folder`, which is the config's. */
  z.object({ kind: z.literal('command'), command: z.array(z.string()), folder: z.string(), timeoutMs: ms }),
]);
export type HookSpec = z.infer<typeof hookSchema>;

/** Secrets never enter a policy, which is stored: `tokenEnv` names the variable that holds the bearer token. */
const checkSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('prometheus'),
    name: z.string(),
    url: z.string(),
    query: z.string(),
    min: z.number().optional(),
    max: z.number().optional(),
    compare: compareSchema.optional(),
    tokenEnv: z.string().optional(),
  }),
  z.object({ kind: z.literal('cloudwatch'), name: z.string(), alarm: z.string(), region: z.string().optional() }),
  z.object({ kind: z.literal('webhook'), name: z.string(), url: z.string(), tokenEnv: z.string().optional() }),
]);
export type CheckSpec = z.infer<typeof checkSchema>;

/** A pool's policy with every default filled in, as a rollout stores it. `src/config` reads the written form. */
export const policySchema = z.object({
  strategy: z.enum(['surge', 'blue-green']),
  maxSurge: amountSchema,
  maxUnavailable: amountSchema,
  /** Absent: `maxSurge + maxUnavailable` for surge, 1 for blue-green. */
  batchSize: amountSchema.optional(),
  batchSoakMs: ms,
  poolSoakMs: ms,
  checkpoints: z.array(z.object({ at: amountSchema, soakMs: ms, approve: z.boolean() })),
  maxUnhealthy: amountSchema,
  maxUnhealthyUpgraded: amountSchema,
  onFailure: z.enum(['rollback', 'pause']),
  automatic: z.boolean(),
  /** How long an event waits for the rest of its burst. */
  debounceMs: ms,
  maxNodeAgeMs: ms.optional(),
  health: z.object({
    port: z.int(),
    path: z.string(),
    via: z.enum(['direct', 'apiserver', 'provider', 'none']),
    intervalMs: ms,
    timeoutMs: ms,
    healthyAfter: z.int().min(1),
    unhealthyAfter: z.int().min(1),
    bootTimeoutMs: ms,
    /** `bootTimeout: auto`. `bootTimeoutMs` then holds for a pool whose boots we do not know. */
    learnsBootTimeout: z.boolean().optional(),
    /** More Node conditions that mean a fault when True. */
    conditions: z.array(z.string()).optional(),
    smokeTest: smokeTestSchema.optional(),
  }),
  drain: z.object({
    timeoutMs: ms,
    onTimeout: z.enum(['pause', 'skip', 'force']),
    singleReplica: z.enum(['wait', 'restart']),
    barePods: z.enum(['wait', 'evict']),
    emptyDir: z.enum(['wait', 'evict']),
    /** Absent: `wait`. */
    localVolumes: z.enum(['wait', 'evict']).optional(),
    /** Between taking a node out of load balancers and its first eviction. */
    balancerDelayMs: ms,
  }),
  checks: z.array(checkSchema),
  /** How long one failed machine is kept, out of the pool. */
  keepFailedMs: ms.optional(),
  hooks: z.partialRecord(z.enum(HOOK_POINTS), z.array(hookSchema)).optional(),
  repair: z.object({ gracePeriodMs: ms, maxAtOnce: z.int().min(1) }).optional(),
});
export type Policy = z.infer<typeof policySchema>;
export type HealthPolicy = Policy['health'];

export const defaultPolicy: Policy = {
  strategy: 'surge',
  maxSurge: 1,
  maxUnavailable: 0,
  batchSoakMs: 0,
  poolSoakMs: 0,
  checkpoints: [],
  maxUnhealthy: '20%',
  maxUnhealthyUpgraded: '20%',
  onFailure: 'rollback',
  automatic: true,
  debounceMs: 15 * SECOND_MS,
  health: {
    port: 10256,
    path: '/healthz',
    via: 'direct',
    intervalMs: 5 * SECOND_MS,
    timeoutMs: 3 * SECOND_MS,
    healthyAfter: 2,
    unhealthyAfter: 3,
    bootTimeoutMs: 10 * MINUTE_MS,
  },
  drain: {
    timeoutMs: 15 * MINUTE_MS,
    onTimeout: 'pause',
    singleReplica: 'wait',
    barePods: 'wait',
    emptyDir: 'evict',
    localVolumes: 'wait',
    balancerDelayMs: 0,
  },
  checks: [],
};

export const DEFAULT_BLUE_GREEN_POOL_SOAK_MS = HOUR_MS;
export const defaultSmokeTest = { namespace: 'noderoll', timeoutMs: 2 * MINUTE_MS };
export const defaultCompare: CompareSpec = {
  nodeLabel: 'node',
  worse: 'higher',
  tolerance: 0.2,
  warmUpMs: 2 * MINUTE_MS,
};
export const DEFAULT_HOOK_TIMEOUT_MS = 15 * MINUTE_MS;
export const defaultRepair = { gracePeriodMs: 30 * MINUTE_MS, maxAtOnce: 1 };

/** Results are kept by name, so a second check called `errors` becomes `errors (2)`. */
export function distinctlyNamed(checks: readonly CheckSpec[]): CheckSpec[] {
  const written = new Set(checks.map(({ name }) => name));
  const given = new Set<string>();
  return checks.map((check) => {
    let name = check.name;
    for (let count = 2; given.has(name) || (name !== check.name && written.has(name)); count += 1) {
      name = `${check.name} (${count})`;
    }
    given.add(name);
    return { ...check, name };
  });
}
