import * as z from 'zod';
import type { CloudManifest } from '../ports/cloud.ts';
import { NOTICES } from '../rollout/model/notice.ts';
import { MAX_NODES } from '../rollout/model/policy.ts';
import { LOCAL_RUNNER, MAX_POOLS } from './config.ts';
import * as is from './scalars.ts';

const name = is.text.optional();
const tokenEnv = is.variableName.optional();

const check = z
  .strictObject({
    prometheus: z.strictObject({
      name,
      url: is.url,
      query: is.text,
      min: is.number.optional(),
      max: is.number.optional(),
      compare: is
        .section({
          nodeLabel: is.text,
          worse: is.oneOf(['higher', 'lower']),
          tolerance: is.percentage,
          warmUp: is.duration,
        })
        .optional(),
      tokenEnv,
    }),
    cloudwatch: z.strictObject({ name, alarm: is.text, region: is.text.optional() }),
    webhook: z.strictObject({ name, url: is.url, tokenEnv }),
  })
  .partial();

const commandLine = z.array(is.argument).min(1);
const hooks = is.list(
  z
    .strictObject({
      webhook: z.strictObject({ url: is.url, tokenEnv }),
      command: commandLine,
      timeout: is.positiveDuration,
    })
    .partial(),
);
const smokeTest = z
  .strictObject({
    image: is.text,
    command: commandLine,
    namespace: is.kubernetesName,
    timeout: is.positiveDuration,
    resources: z.record(z.string(), is.text),
  })
  .partial({ command: true, namespace: true, timeout: true, resources: true });

const repairKeys = z.strictObject({ enabled: is.flag, gracePeriod: is.duration, maxAtOnce: is.integer(1, MAX_NODES) });
const repair = z.preprocess(
  (input) => (typeof input === 'boolean' || typeof input === 'string' ? { enabled: input } : input),
  repairKeys.partial(),
);

const policyKeys = {
  strategy: is.oneOf(['surge', 'blue-green']).describe('How nodes are replaced.'),
  maxSurge: is.amount.describe('Nodes that may run above the size of the pool.'),
  maxUnavailable: is.amount.describe('Nodes that may be out of service.'),
  batchSize: is.amount.describe('Nodes replaced between two soaks.'),
  batchSoak: is.duration.describe('How long new nodes must stay healthy after each batch.'),
  poolSoak: is.duration.describe('How long the whole pool must stay healthy at the end.'),
  checkpoints: is
    .list(z.strictObject({ at: is.amount, soak: is.duration.optional(), approve: is.flag.optional() }))
    .describe('Shares of the pool at which to soak or wait for approval.'),
  maxUnhealthy: is.amount.describe('Unhealthy nodes in the whole pool, above which drains are held.'),
  maxUnhealthyUpgraded: is.amount.describe('Failed new nodes, above which the rollout fails.'),
  onFailure: is.oneOf(['rollback', 'pause']).describe('What a failed health gate leads to.'),
  automatic: is.flag.describe('Whether events and sweeps start rollouts.'),
  debounce: is.duration.describe('How long an event waits for the rest of its burst.'),
  keepFailed: is.durationOrOff.describe('Keep one failed machine for this long, out of service, to look at.'),
  maxNodeAge: is.durationOrOff.describe('Replace older nodes even without a change.'),
  health: is.section({
    port: is.integer(1, 65535),
    path: is.urlPath,
    via: is.oneOf(['direct', 'apiserver', 'provider', 'none']),
    interval: is.positiveDuration,
    timeout: is.positiveDuration,
    healthyAfter: is.integer(1, 1000),
    unhealthyAfter: is.integer(1, 1000),
    bootTimeout: is.durationOrAuto,
    conditions: is.list(is.text),
    smokeTest,
  }),
  drain: is.section({
    timeout: is.positiveDuration,
    onTimeout: is.oneOf(['pause', 'skip', 'force']),
    singleReplica: is.oneOf(['wait', 'restart']),
    barePods: is.oneOf(['wait', 'evict']),
    emptyDir: is.oneOf(['wait', 'evict']),
    localVolumes: is.oneOf(['wait', 'evict']),
    balancerDelay: is.duration,
  }),
  checks: is.list(check).describe('Gates beyond the health of the nodes.'),
  hooks: is
    .section({ afterHealthy: hooks, beforeDrain: hooks, afterRemove: hooks })
    .describe('Webhooks or commands by which the application has its say.'),
  repair: repair.describe('Replace nodes that stay unhealthy between rollouts.'),
};

export const writtenPolicySchema = z.strictObject(policyKeys).partial();
export type WrittenPolicy = z.infer<typeof writtenPolicySchema>;
export const POLICY_KEYS = Object.keys(policyKeys);

const kubeconfig = { kubeconfig: is.text, context: is.text };
const on = is.list(is.oneOf(NOTICES)).optional();

const receiver = z
  .strictObject({
    slack: z.strictObject({ urlEnv: is.variableName, on }),
    webhook: z.strictObject({ url: is.url, secretEnv: is.variableName, on }),
  })
  .partial();

/** `noderoll.yaml` as it is typed, with what the clouds add to it. */
export function fileSchema(clouds: readonly CloudManifest[]) {
  const kinds = clouds.flatMap((cloud) => Object.entries(cloud.pools));
  const addresses = Object.fromEntries(kinds.map(([kind, { address }]) => [kind, address]));
  const clusters = Object.fromEntries(clouds.flatMap((cloud) => Object.entries(cloud.clusters)));
  const place = {
    state: is.text.describe('The URL of the state store.'),
    runner: is.oneOf([LOCAL_RUNNER, ...clouds.map((cloud) => cloud.name)]).describe('What drives a rollout.'),
  };
  const inherited = {
    ...policyKeys,
    mode: is.oneOf(['replace', 'supervise']).describe('supervise: the provider replaces the nodes.'),
    kubernetes: z
      .strictObject({ ...clusters, ...kubeconfig })
      .partial()
      .describe('The cluster. Without it, nothing is drained.'),
    windows: is
      .list(
        z.strictObject({
          days: is.list(is.days).optional(),
          from: is.minuteOfDay,
          to: is.minuteOfDay,
          timeZone: is.timeZone,
        }),
      )
      .describe('When rollouts may run.'),
    freezes: is
      .list(z.strictObject({ from: is.moment, to: is.moment, reason: is.text.optional() }))
      .describe('When they may not.'),
  };
  const pool = is.section({
    ...addresses,
    ...inherited,
    ...place,
    after: is.list(is.text).describe('Pools on which an image must have succeeded first.'),
    // The image's schema depends on the kind of pool.
    follow: z.strictObject({ image: z.unknown(), minAge: is.duration.optional() }).describe('Images to roll out.'),
    clusterApi: z
      .strictObject({ ...kubeconfig, namespace: is.text, machinePool: is.text })
      .partial({ kubeconfig: true, context: true, namespace: true })
      .describe('The MachinePool that owns this pool.'),
  });
  return z.strictObject({
    state: place.state.optional(),
    runner: place.runner.optional(),
    defaults: is.section(inherited).optional(),
    fleet: is.section({ maxRollouts: is.integer(1, MAX_POOLS), maxPerCluster: is.integer(1, MAX_POOLS) }).optional(),
    notify: is.list(receiver).optional(),
    deployment: is.section(Object.fromEntries(clouds.map((cloud) => [cloud.name, cloud.deployment]))).optional(),
    pools: z.record(z.string(), pool),
  });
}
export type WrittenFile = z.infer<ReturnType<typeof fileSchema>>;
export type WrittenPool = WrittenFile['pools'][string];

/** For editors. Keys that begin with `x-` are free, to hold anchors. */
export function jsonSchemaOf(clouds: readonly CloudManifest[]): z.core.JSONSchema.BaseSchema {
  const schema = z.toJSONSchema(fileSchema(clouds), { io: 'input', target: 'draft-7', unrepresentable: 'any' });
  return { title: 'noderoll.yaml', ...schema, patternProperties: { '^x-': {} } };
}
