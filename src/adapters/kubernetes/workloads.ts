import pMap from 'p-map';
import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Workload, WorkloadKey } from '../../rollout/model/cluster.ts';
import { type Api, CONCURRENCY } from './api.ts';
import {
  conditionsSchema,
  controllerOf,
  count,
  metadataSchema,
  optionalText,
  selectorSchema,
  selects,
} from './objects.ts';

const REVISION = 'deployment.kubernetes.io/revision';
const KINDS = ['ReplicaSet', 'StatefulSet', 'Deployment'];

const share = z.union([z.number(), z.string()]).optional();
const controllerSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    replicas: z.number().default(1),
    paused: z.boolean().optional(),
    selector: selectorSchema,
    strategy: z
      .object({ type: optionalText, rollingUpdate: z.object({ maxSurge: share, maxUnavailable: share }).optional() })
      .optional(),
  }),
  status: z.object({ readyReplicas: count, observedGeneration: count }),
});
type Controller = z.infer<typeof controllerSchema> & { kind: string; path: string };

const pendingSchema = z.object({ metadata: metadataSchema, status: z.object({ conditions: conditionsSchema }) });

async function readController(api: Api, key: WorkloadKey, signal?: AbortSignal): Promise<Controller | undefined> {
  const [kind = '', namespace, name] = key.split('/');
  if (!KINDS.includes(kind)) return undefined;
  const path = `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
  const found = await api.get(path, controllerSchema, signal);
  return found && { ...found, kind, path };
}

/** The pod's own controller, and the Deployment above it if there is one. */
async function readChain(api: Api, key: WorkloadKey, signal?: AbortSignal) {
  const own = await readController(api, key, signal);
  const owner = own && controllerOf(own.metadata);
  if (!own || owner?.kind !== 'Deployment') return { own, top: own };
  return { own, top: await readController(api, `Deployment/${own.metadata.namespace}/${owner.name}`, signal) };
}

/** Of one replica, Kubernetes rounds any surge up to 1, and any unavailability below 100% down to 0. */
function isRestartable({ kind, spec }: Controller): boolean {
  if (kind !== 'Deployment' || spec.replicas !== 1 || spec.paused || spec.strategy?.type !== 'RollingUpdate')
    return false;
  const ofOne = (value: number | string = '25%') =>
    typeof value === 'number' ? value : Number.parseFloat(value) / 100;
  return ofOne(spec.strategy.rollingUpdate?.maxSurge) > 0 && ofOne(spec.strategy.rollingUpdate?.maxUnavailable) < 1;
}

export async function readWorkloads(api: Api, keys: readonly WorkloadKey[]): Promise<Map<WorkloadKey, Workload>> {
  const unscheduled = new Map<string, Promise<z.infer<typeof pendingSchema>[]>>();

  async function unschedulable({ metadata: { namespace }, spec }: Controller): Promise<string | undefined> {
    const listing =
      unscheduled.get(namespace) ??
      api.list(`/api/v1/namespaces/${namespace}/pods`, pendingSchema, { fieldSelector: 'spec.nodeName=' });
    unscheduled.set(namespace, listing);
    const refusal = (await listing)
      .filter(({ metadata }) => !metadata.deletionTimestamp && selects(spec.selector, metadata.labels))
      .flatMap(({ status }) => status.conditions)
      .find(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable');
    return refusal && (refusal.message ?? 'Unschedulable');
  }

  async function read(key: WorkloadKey): Promise<[WorkloadKey, Workload][]> {
    const { top } = await readChain(api, key);
    if (!top || top.metadata.deletionTimestamp) return [];
    const { kind, metadata, spec, status } = top;
    const workload = {
      name: `${kind} ${metadata.namespace}/${metadata.name}`,
      desired: spec.replicas,
      ready: status.readyReplicas,
      restartable: isRestartable(top),
      unschedulable: status.readyReplicas < spec.replicas ? await unschedulable(top) : undefined,
    };
    return [[key, workload]];
  }

  return new Map((await pMap(new Set(keys), read, { concurrency: CONCURRENCY })).flat());
}

/** As `kubectl rollout restart`. Once the Deployment has moved on from this ReplicaSet, a repeat does nothing. */
export async function restartWorkload(api: Api, key: WorkloadKey, now: number, signal: AbortSignal): Promise<void> {
  const { own, top } = await readChain(api, key, signal);
  if (!own || !top) return;
  if (top.kind !== 'Deployment') throw new Failure('invalid', `${key} belongs to no Deployment that could restart.`);
  const { annotations, generation, resourceVersion } = top.metadata;
  if (generation > top.status.observedGeneration || annotations[REVISION] !== own.metadata.annotations[REVISION])
    return;
  const template = { metadata: { annotations: { 'kubectl.kubernetes.io/restartedAt': new Date(now).toISOString() } } };
  const body = { metadata: { resourceVersion }, spec: { template } };
  await api.write({ method: 'PATCH', path: top.path, body, signal }, [404]);
}
