import * as z from 'zod';
import { jsonSchema } from '../rollout/model/json.ts';
import { NOTICES } from '../rollout/model/notice.ts';
import { policySchema } from '../rollout/model/policy.ts';
import { WEEKDAYS } from '../rollout/model/schedule.ts';

export const MAX_POOLS = 1000;
export const LOCAL_RUNNER = 'local';

const kubeconfig = { path: z.string().optional(), context: z.string().optional() };

const clusterSchema = z.union([
  z.object({ cloud: z.string(), kind: z.string(), address: jsonSchema }),
  z.strictObject(kubeconfig),
]);
export type ClusterConfig = z.infer<typeof clusterSchema>;

const poolSchema = z.object({
  name: z.string(),
  /** The manifest that knows `kind`. */
  cloud: z.string(),
  kind: z.string(),
  address: jsonSchema,
  mode: z.enum(['replace', 'supervise']),
  follow: z.object({ image: jsonSchema, minAgeMs: z.number() }).optional(),
  policy: policySchema,
  written: z.array(z.string()),
  schedule: z.object({
    windows: z.array(
      z.object({ days: z.array(z.enum(WEEKDAYS)), fromMinute: z.int(), toMinute: z.int(), timeZone: z.string() }),
    ),
    freezes: z.array(z.object({ from: z.number(), to: z.number(), reason: z.string().optional() })),
    after: z.array(z.string()),
  }),
  /** A store's URL. A `file:` one is absolute. */
  state: z.string(),
  /** The store of the fleet's record: the config's own `state`, unless the pool's runner cannot reach that. */
  fleetState: z.string(),
  runner: z.string(),
  kubernetes: clusterSchema.optional(),
  clusterApi: z.object({ ...kubeconfig, namespace: z.string(), machinePool: z.string() }).optional(),
});
export type PoolConfig = z.infer<typeof poolSchema>;

const on = z.array(z.enum(NOTICES));
const receiverSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('slack'), urlEnv: z.string(), on }),
  z.object({ kind: z.literal('webhook'), url: z.string(), secretEnv: z.string(), on }),
]);
export type Receiver = z.infer<typeof receiverSchema>;

/** A config with every default filled in. It is plain JSON, and holds no secret. */
export const configSchema = z.object({
  state: z.string(),
  fleet: z.object({ maxRollouts: z.int().optional(), maxPerCluster: z.int() }),
  notify: z.array(receiverSchema),
  /** By the cloud's name. */
  deployment: z.record(z.string(), jsonSchema),
  pools: z.array(poolSchema),
});
export type Config = z.infer<typeof configSchema>;

/** `s3` of `s3://bucket/prefix`. */
export function schemeOf(url: string): string {
  return url.slice(0, Math.max(0, url.indexOf('://')));
}
