import pMap from 'p-map';
import * as z from 'zod';
import { Failure, unless } from '../../ports/failure.ts';
import type { Workload, WorkloadKey } from '../../rollout/model/cluster.ts';
import { type Api, CONCURRENCY } from './api.ts';
import { type Controller, findController, readController } from './controllers.ts';
import { conditionsSchema, isReady, metadataSchema, optionalText } from './objects.ts';
import { ownerOf, partsOf } from './owners.ts';
import { isFinished } from './pod-state.ts';

const REVISION = 'deployment.kubernetes.io/revision';

const memberSchema = z.object({
  metadata: metadataSchema,
  status: z.object({ phase: optionalText, conditions: conditionsSchema }),
});

interface Tally {
  pods: number;
  ready: number;
  unschedulable?: string | undefined;
}

/** Counts a namespace's pods by owner, leaving out those that have ended or are about to. */
async function tally(api: Api, namespace: string, selectors: Record<string, string>): Promise<Map<WorkloadKey, Tally>> {
  const tallies = new Map<WorkloadKey, Tally>();
  for await (const { metadata, status } of api.scan(`/api/v1/namespaces/${namespace}/pods`, memberSchema, selectors)) {
    const key = ownerOf(metadata);
    if (!key || metadata.deletionTimestamp || isFinished(status.phase)) continue;
    const sum = tallies.get(key) ?? { pods: 0, ready: 0 };
    const refusal = status.conditions.find(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable');
    sum.pods += 1;
    if (isReady(status.conditions)) sum.ready += 1;
    if (refusal) sum.unschedulable ??= refusal.message ?? 'Unschedulable';
    tallies.set(key, sum);
  }
  return tallies;
}

/** Lists each namespace once at most. */
function tallier(api: Api, selectors: Record<string, string>): (key: WorkloadKey) => Promise<Tally> {
  const listings = new Map<string, Promise<Map<WorkloadKey, Tally>>>();
  return async (key) => {
    const { namespace } = partsOf(key);
    const listing = listings.get(namespace) ?? tally(api, namespace, selectors);
    listings.set(namespace, listing);
    return (await listing).get(key) ?? { pods: 0, ready: 0 };
  };
}

function deploymentAbove({ metadata }: Controller): WorkloadKey | undefined {
  const owner = ownerOf(metadata);
  return owner && partsOf(owner).kind === 'Deployment' ? owner : undefined;
}

const nameOf = (key: WorkloadKey): string => key.replace('/', ' ');

/** Of one replica, Kubernetes rounds any surge up to 1, and any unavailability below 100% down to 0. */
function isRestartable({ kind, spec }: Controller): boolean {
  if (kind !== 'Deployment' || spec.replicas !== 1 || spec.paused || spec.strategy?.type !== 'RollingUpdate')
    return false;
  const ofOne = (value: number | string = '25%') =>
    typeof value === 'number' ? value : Number.parseFloat(value) / 100;
  return ofOne(spec.strategy.rollingUpdate?.maxSurge) > 0 && ofOne(spec.strategy.rollingUpdate?.maxUnavailable) < 1;
}

export async function readWorkloads(api: Api, keys: readonly WorkloadKey[]): Promise<Map<WorkloadKey, Workload>> {
  const amongAll = tallier(api, {});
  const amongUnscheduled = tallier(api, { fieldSelector: 'spec.nodeName=' });

  async function read(key: WorkloadKey): Promise<Workload | undefined> {
    if (partsOf(key).kind === 'Job') return undefined;
    const own = await findController(api, key);
    if (own === 'unreadable') {
      const { pods, ready, unschedulable } = await amongAll(key);
      return { name: nameOf(key), desired: pods, ready, restartable: false, unschedulable, counted: true };
    }
    if (!own || own.metadata.deletionTimestamp) return undefined;
    const { kind, spec, status } = own;
    const [desired, ready] =
      kind === 'DaemonSet'
        ? [status.desiredNumberScheduled, status.numberReady]
        : [spec.replicas, status.readyReplicas];
    const above = deploymentAbove(own);
    // Only a Deployment of one replica is restartable, so the Deployment of a larger ReplicaSet need not be read.
    const deployment = above && desired <= 1 ? await readController(api, above).catch(unless('denied')) : undefined;
    return {
      name: nameOf(above ?? key),
      desired,
      ready,
      restartable: deployment ? isRestartable(deployment) : false,
      unschedulable: ready < desired ? (await amongUnscheduled(key)).unschedulable : undefined,
    };
  }

  const found = await pMap(new Set(keys), async (key) => ({ key, workload: await read(key) }), {
    concurrency: CONCURRENCY,
  });
  return new Map(found.flatMap(({ key, workload }) => (workload ? [[key, workload]] : [])));
}

/** As `kubectl rollout restart`. Once the Deployment has moved on from this ReplicaSet, a repeat does nothing. */
export async function restartWorkload(api: Api, key: WorkloadKey, now: number, signal: AbortSignal): Promise<void> {
  const own = await readController(api, key, signal);
  if (!own) return;
  const above = deploymentAbove(own);
  if (!above) throw new Failure('invalid', `${key} belongs to no Deployment that could restart.`);
  const top = await readController(api, above, signal);
  if (!top) return;
  const { annotations, generation, resourceVersion } = top.metadata;
  if (generation > top.status.observedGeneration || annotations[REVISION] !== own.metadata.annotations[REVISION])
    return;
  const template = { metadata: { annotations: { 'kubectl.kubernetes.io/restartedAt': new Date(now).toISOString() } } };
  const body = { metadata: { resourceVersion }, spec: { template } };
  await api.write({ method: 'PATCH', path: top.path, body, signal }, [404]);
}
