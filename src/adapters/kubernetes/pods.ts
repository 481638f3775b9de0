import pMap from 'p-map';
import * as z from 'zod';
import type { Budget, Pod } from '../../rollout/model/cluster.ts';
import { type Api, CONCURRENCY } from './api.ts';
import {
  conditionsSchema,
  controllerOf,
  count,
  isReady,
  labelsSchema,
  listOf,
  metadataSchema,
  nodeSelectorSchema,
  optionalText,
  selectorSchema,
  selects,
} from './objects.ts';
import { type Volume, volumeFinder } from './volumes.ts';

const containers = listOf(
  z.object({
    ready: z.boolean().optional(),
    restartCount: count,
    state: z
      .object({
        waiting: z.object({ reason: optionalText }).optional(),
        terminated: z.object({ reason: optionalText, exitCode: count }).optional(),
      })
      .optional(),
  }),
);
const present = z.object({}).optional();

const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    terminationGracePeriodSeconds: z.number().default(30),
    nodeSelector: labelsSchema,
    affinity: z
      .object({
        nodeAffinity: z
          .object({ requiredDuringSchedulingIgnoredDuringExecution: nodeSelectorSchema.optional() })
          .optional(),
      })
      .optional(),
    tolerations: listOf(
      z.object({ key: optionalText, operator: optionalText, value: optionalText, effect: optionalText }),
    ),
    volumes: listOf(
      z.object({
        name: z.string(),
        emptyDir: present,
        ephemeral: present,
        persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
      }),
    ),
  }),
  status: z.object({
    phase: optionalText,
    conditions: conditionsSchema,
    initContainerStatuses: containers,
    containerStatuses: containers,
  }),
});
type PodObject = z.infer<typeof podSchema>;

const budgetSchema = z.object({
  metadata: z.object({ namespace: z.string(), name: z.string() }),
  spec: z.object({ selector: selectorSchema.nullish() }),
  status: z.object({ disruptionsAllowed: count, currentHealthy: count, desiredHealthy: count, expectedPods: count }),
});
type BudgetObject = z.infer<typeof budgetSchema>;

/** Above this many namespaces, one list of the cluster's budgets is cheaper than one for each. */
const FEW_NAMESPACES = 4;
const CRASHES = /^(CrashLoopBackOff|ImagePullBackOff|ErrImage\w+|InvalidImageName|(Create|Run)Container\w*Error)$/;

function crashOf({ status }: PodObject): string | undefined {
  for (const { state, restartCount } of [...status.initContainerStatuses, ...status.containerStatuses]) {
    if (CRASHES.test(state?.waiting?.reason ?? '')) return state?.waiting?.reason;
    // Between two back-offs a crashing container shows as terminated.
    if (restartCount > 1 && state?.terminated?.exitCode) return state.terminated.reason ?? 'Error';
  }
  return undefined;
}

function doNotDisruptOf({ metadata: { annotations } }: PodObject): string | undefined {
  const pleas = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false', 'karpenter.sh/do-not-disrupt': 'true' };
  return Object.entries(pleas).find(([key, value]) => annotations[key] === value)?.[0];
}

function toleratesCordon({ spec }: PodObject): boolean {
  return spec.tolerations.some(({ key, operator, value, effect }) => {
    if (effect && effect !== 'NoSchedule') return false;
    return key
      ? key === 'node.kubernetes.io/unschedulable' && (operator === 'Exists' || !value)
      : operator === 'Exists';
  });
}

/** Affinity terms are alternatives, so a key is required only if every term names it. */
function requirementsOf({ spec }: PodObject): Record<string, string[]> {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const choices = terms.map((term) => term.matchExpressions.filter(({ operator }) => operator === 'In'));
  const required: Record<string, string[]> = {};
  for (const { key } of choices[0] ?? []) {
    const values = choices.map((choice) => choice.find((expression) => expression.key === key)?.values);
    if (values.every(Boolean)) required[key] = [...new Set(values.flatMap((some) => some ?? []))];
  }
  for (const [key, value] of Object.entries(spec.nodeSelector)) required[key] = [value];
  return required;
}

function claimsOf({ metadata, spec }: PodObject): string[] {
  return spec.volumes.flatMap(({ name, ephemeral, persistentVolumeClaim }) =>
    ephemeral ? [`${metadata.name}-${name}`] : (persistentVolumeClaim?.claimName ?? []),
  );
}

function budgetOf({ metadata, status }: BudgetObject): Budget {
  return {
    name: `${metadata.namespace}/${metadata.name}`,
    allowed: status.disruptionsAllowed,
    healthy: status.currentHealthy,
    required: status.desiredHealthy,
    expected: status.expectedPods,
  };
}

function podOf(pod: PodObject, budgets: readonly BudgetObject[], volumes: readonly Volume[]): Pod {
  const { metadata, spec, status } = pod;
  const { namespace, name, uid } = metadata;
  const owner = controllerOf(metadata);
  const mirror = 'kubernetes.io/config.mirror' in metadata.annotations;
  const finished = status.phase === 'Succeeded' || status.phase === 'Failed';
  return {
    namespace,
    name,
    uid,
    kind: mirror ? 'mirror' : !owner ? 'bare' : owner.kind === 'DaemonSet' ? 'daemon' : 'managed',
    workload: owner && !mirror ? `${owner.kind}/${namespace}/${owner.name}` : undefined,
    phase: finished ? 'finished' : status.phase === 'Pending' ? 'pending' : 'running',
    ready: isReady(status.conditions),
    crashing: finished ? undefined : crashOf(pod),
    // The server sets this to the end of the grace period, not to the time of the request.
    goneBy: metadata.deletionTimestamp,
    graceMs: spec.terminationGracePeriodSeconds * 1000,
    budgets: budgets
      .filter((budget) => budget.metadata.namespace === namespace)
      .filter(({ spec: { selector } }) => selector && selects(selector, metadata.labels))
      .map(budgetOf),
    doNotDisrupt: doNotDisruptOf(pod),
    toleratesCordon: toleratesCordon(pod),
    emptyDir: spec.volumes.some(({ emptyDir }) => emptyDir),
    volumes: volumes.map((volume) => volume.name),
    zonal: volumes.some(({ zonal }) => zonal),
    requires: requirementsOf(pod),
  };
}

async function readBudgets(api: Api, pods: readonly PodObject[]): Promise<BudgetObject[]> {
  const namespaces = [...new Set(pods.map(({ metadata }) => `/namespaces/${metadata.namespace}`))];
  const scopes = namespaces.length > FEW_NAMESPACES ? [''] : namespaces;
  return (await pMap(scopes, (scope) => api.list(`/apis/policy/v1${scope}/poddisruptionbudgets`, budgetSchema))).flat();
}

/** One list a node, which the server answers from an index. */
export function podReader(api: Api): (nodeNames: readonly string[]) => Promise<Map<string, Pod[]>> {
  const findVolume = volumeFinder(api);
  const options = { concurrency: CONCURRENCY };
  return async (nodeNames) => {
    const onNode = (name: string) => api.list('/api/v1/pods', podSchema, { fieldSelector: `spec.nodeName=${name}` });
    const lists = await pMap(nodeNames, onNode, options);
    const budgets = await readBudgets(api, lists.flat());
    const claims = lists.flat().flatMap((pod) => claimsOf(pod).map((claim) => ({ pod, claim })));
    const volumes = new Map<PodObject, Volume[]>(claims.map(({ pod }) => [pod, []]));
    const found = await pMap(claims, ({ pod, claim }) => findVolume(pod.metadata, claim), options);
    for (const [index, { pod }] of claims.entries()) if (found[index]) volumes.get(pod)?.push(found[index]);
    const describe = (pod: PodObject): Pod => podOf(pod, budgets, volumes.get(pod) ?? []);
    return new Map(nodeNames.map((name, index) => [name, (lists[index] ?? []).map(describe)]));
  };
}
