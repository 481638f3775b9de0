import pMap from 'p-map';
import * as z from 'zod';
import type { Clock } from '../../ports/clock.ts';
import type { Budget, Pod } from '../../rollout/model/cluster.ts';
import { type Api, CONCURRENCY } from './api.ts';
import { readBudgets } from './budgets.ts';
import { doNotDisruptOf } from './do-not-disrupt.ts';
import { byCount, count, listOf, metadataSchema, optionalText, present } from './objects.ts';
import { ownerOf } from './owners.ts';
import { CORDON, placementSchema, requirementsOf, spreads, tolerates } from './placement.ts';
import { MIRROR, podStateSchema, stateOf } from './pod-state.ts';
import { requestsOf, resourcesSchema } from './resources.ts';
import { SMOKE_LABEL } from './smoke-tests.ts';
import { type Found, volumeFinder } from './volumes.ts';

const resources = z.object({ requests: resourcesSchema }).default({ requests: {} });
const containers = listOf(
  z.object({
    image: optionalText,
    restartPolicy: optionalText,
    resources,
    ports: listOf(z.object({ hostPort: count })),
  }),
);

/**
 * The scheduler's binding adds nothing to `managedFields`. So if `nodeName` is listed there, the pod's creator set it.
 */
const namesItsNode = listOf(
  z.object({ fieldsV1: z.object({ 'f:spec': z.object({ 'f:nodeName': present }).optional() }).optional() }),
).transform((entries) => entries.some(({ fieldsV1 }) => fieldsV1?.['f:spec']?.['f:nodeName']));

const podSchema = podStateSchema.extend({
  metadata: metadataSchema.extend({ managedFields: namesItsNode }),
  spec: placementSchema.extend({
    terminationGracePeriodSeconds: z.number().default(30),
    restartPolicy: z.string().default('Always'),
    containers,
    initContainers: containers,
    resources,
    overhead: resourcesSchema,
    volumes: listOf(
      z.object({
        name: z.string(),
        emptyDir: present,
        ephemeral: present,
        persistentVolumeClaim: z.object({ claimName: z.string() }).optional(),
      }),
    ),
  }),
});
type PodObject = z.infer<typeof podSchema>;
const podSchemaFor = byCount(podSchema);
const USUAL_PODS_A_NODE = 30;

interface Claim {
  readonly name: string;
  /** It is made for the pod, and ends with it. */
  readonly ephemeral: boolean;
  readonly found: Found;
}

function claimsOf({ metadata, spec }: PodObject): Omit<Claim, 'found'>[] {
  return spec.volumes.flatMap(({ name, ephemeral, persistentVolumeClaim }) => {
    const claimName = ephemeral ? `${metadata.name}-${name}` : persistentVolumeClaim?.claimName;
    return claimName ? [{ name: claimName, ephemeral: ephemeral !== undefined }] : [];
  });
}

const volumesOf = (claims: readonly Claim[]) =>
  claims.flatMap(({ found }) => (typeof found === 'string' ? [] : [found]));

function kindOf({ metadata }: PodObject): Pod['kind'] {
  if (MIRROR in metadata.annotations) return 'mirror';
  const owner = ownerOf(metadata);
  // Another group's DaemonSet, such as OpenKruise's, also puts an evicted pod straight back.
  return !owner ? 'bare' : /^DaemonSet[./]/.test(owner) ? 'daemon' : 'managed';
}

function podOf(pod: PodObject, budgets: readonly Budget[], claims: readonly Claim[], now: number): Pod {
  const { metadata, spec, status } = pod;
  const state = stateOf(pod, now);
  const kind = kindOf(pod);
  const volumes = volumesOf(claims);
  const lasting = claims.filter(({ ephemeral }) => !ephemeral);
  // Before a pod starts and after it ends, a claim may well have no volume.
  const unread = lasting.filter(
    ({ found }) => found === 'unread' || (found === 'unbound' && state.phase === 'running'),
  );
  const ports = [...spec.initContainers, ...spec.containers].flatMap((container) => container.ports);
  // V8 is slow at a spread that has this many members after it.
  return Object.assign(state, {
    kind,
    workload: ownerOf(metadata),
    graceMs: spec.terminationGracePeriodSeconds * 1000,
    budgets,
    doNotDisrupt: doNotDisruptOf(metadata.annotations, Math.max(0, now - (status.startTime ?? now))),
    toleratesCordon: tolerates(spec.tolerations, CORDON),
    emptyDir: spec.volumes.some(({ emptyDir }) => emptyDir),
    volumes: volumes.map(({ name }) => name),
    zonal: volumes.some(({ zonal }) => zonal),
    localVolumes: volumesOf(lasting).flatMap(({ name, local }) => (local ? [name] : [])),
    unreadClaims: unread.map(({ name }) => `${metadata.namespace}/${name}`),
    requires: requirementsOf(spec),
    tolerations: spec.tolerations,
    requests: requestsOf(spec),
    pinnedToNode: kind === 'managed' && metadata.managedFields,
    spreads: spreads(spec),
    usesHostPort: spec.hostNetwork || ports.some(({ hostPort }) => hostPort > 0),
    mayComplete: spec.restartPolicy !== 'Always',
  });
}

/** One list a node, which the server answers from an index. */
export function podReader(api: Api, clock: Clock): (nodeNames: readonly string[]) => Promise<Map<string, Pod[]>> {
  const findVolume = volumeFinder(api);
  const options = { concurrency: CONCURRENCY };
  return async (nodeNames) => {
    const schema = podSchemaFor(nodeNames.length * USUAL_PODS_A_NODE);
    const onNode = (name: string) => api.list('/api/v1/pods', schema, { fieldSelector: `spec.nodeName=${name}` });
    // A smoke test's pod is no workload: it is neither evicted nor taken for evidence.
    const lists = (await pMap(nodeNames, onNode, options)).map((list) =>
      list.filter(({ metadata }) => !(SMOKE_LABEL in metadata.labels)),
    );
    const pods = lists.flat();
    const budgetsOf = await readBudgets(
      api,
      pods.map(({ metadata }) => metadata),
    );
    const wanted = pods.flatMap((pod) => claimsOf(pod).map((claim) => ({ pod, claim })));
    const found = await pMap(wanted, ({ pod, claim }) => findVolume(pod.metadata, claim.name), options);
    const claims = new Map<PodObject, Claim[]>(wanted.map(({ pod }) => [pod, []]));
    for (const [index, { pod, claim }] of wanted.entries())
      claims.get(pod)?.push({ ...claim, found: found[index] ?? 'unread' });
    const now = clock.now();
    const describe = (pod: PodObject): Pod => podOf(pod, budgetsOf(pod.metadata), claims.get(pod) ?? [], now);
    return new Map(nodeNames.map((name, index) => [name, (lists[index] ?? []).map(describe)]));
  };
}
