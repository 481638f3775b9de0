import * as z from 'zod';
import { Failure, isTransient } from '../../ports/failure.ts';
import type { Attempt, Pool, PoolReader } from '../../ports/pool.ts';
import type { Api } from './api.ts';
import { listOf, metadataSchema } from './objects.ts';

const CURRENT = 'cluster.x-k8s.io/replicas-managed-by';
const LEGACY = 'cluster.x-k8s.io/replicas-managed-by-autoscaler';
const MANAGER = 'aks';

export interface MachinePoolRef {
  readonly namespace: string;
  readonly name: string;
}

interface Ownership {
  readonly path: string;
  /** Its controller leaves the number of replicas to someone else, or will once it is annotated. */
  readonly autoscaled: boolean;
  readonly lacksAnnotation: boolean;
}

const groupSchema = z.object({ versions: z.array(z.object({ groupVersion: z.string() })) });
const machinePoolSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    template: z.object({ spec: z.object({ infrastructureRef: z.object({ kind: z.string(), name: z.string() }) }) }),
  }),
});
const agentPoolSchema = z.object({
  spec: z.object({
    scaling: z.object({}).nullish(),
    resources: listOf(z.object({ spec: z.object({ enableAutoScaling: z.boolean().optional() }).optional() })),
  }),
});

/** Finds an object under whichever version serves it. Providers share a group, so its preferred version may not. */
async function find<T>(
  api: Api,
  group: string,
  kind: string,
  { namespace, name }: MachinePoolRef,
  schema: z.ZodType<T>,
) {
  for (const { groupVersion } of (await api.get(`/apis/${group}`, groupSchema))?.versions ?? []) {
    const path = `/apis/${groupVersion}/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;
    const object = await api.get(path, schema);
    if (object) return { path, object };
  }
  return undefined;
}

async function aksAutoscales(api: Api, kind: string, ref: MachinePoolRef): Promise<boolean> {
  if (kind !== 'AzureManagedMachinePool' && kind !== 'AzureASOManagedMachinePool') return false;
  const pool = (await find(api, 'infrastructure.cluster.x-k8s.io', kind, ref, agentPoolSchema))?.object.spec;
  return pool !== undefined && (Boolean(pool.scaling) || pool.resources.some(({ spec }) => spec?.enableAutoScaling));
}

async function readOwnership(api: Api, ref: MachinePoolRef): Promise<Ownership> {
  const found = await find(api, 'cluster.x-k8s.io', 'MachinePool', ref, machinePoolSchema);
  if (!found) {
    throw new Failure('invalid', `Kubernetes (${api.name}) has no MachinePool ${ref.namespace}/${ref.name}.`, {
      wayOut: 'Check the names under clusterApi, and that its kubeconfig is that of the management cluster.',
    });
  }
  const { annotations } = found.object.metadata;
  const { kind, name } = found.object.spec.template.spec.infrastructureRef;
  // Any value counts, even an empty one, except exactly "false".
  const annotated = [CURRENT, LEGACY].some((key) => (annotations[key] ?? 'false') !== 'false');
  const lacksAnnotation = !(CURRENT in annotations) && (await aksAutoscales(api, kind, { ...ref, name }));
  return { path: found.path, autoscaled: annotated || lacksAnnotation, lacksAnnotation };
}

/**
 * A pool that a Cluster API MachinePool owns. Its replica count is never written. The one write, the current annotation
 * for an autoscaled AKS pool, comes with the first write to the pool, so that `plan` and `doctor` change nothing.
 */
export function ownedByMachinePool(pool: Pool, api: Api, ref: MachinePoolRef): Pool {
  const title = `MachinePool ${ref.namespace}/${ref.name}`;
  const conflict =
    `${title} owns this pool's size, and its controller would undo a surge. If an autoscaler or noderoll may own the ` +
    `size instead, run: kubectl -n ${ref.namespace} annotate --overwrite machinepool ${ref.name} ${CURRENT}=external-autoscaler`;
  let last: Ownership | undefined;

  /** A bad image can take the management cluster down with it. That must not stop the rollback. */
  async function ownership(): Promise<Ownership> {
    try {
      last = await readOwnership(api, ref);
    } catch (error) {
      if (!last || !isTransient(error)) throw error;
    }
    return last;
  }

  async function annotate({ signal }: Attempt): Promise<void> {
    const { path, lacksAnnotation } = await ownership();
    const body = { metadata: { annotations: { [CURRENT]: MANAGER } } };
    if (lacksAnnotation) await api.write({ method: 'PATCH', path, body, signal });
  }

  const reader: PoolReader = {
    head: (memory) => pool.head(memory),
    lacks: pool.lacks?.bind(pool),
    resolve: (definition) => pool.resolve(definition),
    find: (reference) => pool.find(reference),
    obstacle: (revision) => pool.obstacle(revision),
    async observe(question) {
      const [view, { autoscaled }] = await Promise.all([pool.observe(question), ownership()]);
      return autoscaled ? view : { ...view, conflict: view.conflict ?? conflict };
    },
  };

  if (pool.kind === 'nodes') {
    return {
      ...reader,
      kind: 'nodes',
      resize: (...change) => pool.resize(...change),
      replace: (...change) => pool.replace(...change),
      retire: (...change) => pool.retire(...change),
      setAside: pool.setAside?.bind(pool),
      discard: pool.discard?.bind(pool),
      protect: (...change) => pool.protect(...change),
      setMaximum: (...change) => pool.setMaximum(...change),
      adjust: (...change) => pool.adjust(...change),
      pin: (...change) => pool.pin(...change),
      point: (...change) => pool.point(...change),
      namesExactly: pool.namesExactly?.bind(pool),
    };
  }
  return {
    ...reader,
    kind: 'provider',
    async differences() {
      const [own, { lacksAnnotation }] = await Promise.all([pool.differences(), ownership()]);
      return lacksAnnotation ? [...own, { setting: `${title}: ${CURRENT}`, is: 'absent', shouldBe: MANAGER }] : own;
    },
    async configure(attempt) {
      await annotate(attempt);
      return pool.configure(attempt);
    },
    async begin(to, policy, attempt) {
      await annotate(attempt);
      return pool.begin(to, policy, attempt);
    },
    cancel: (attempt) => pool.cancel(attempt),
    revert: (...change) => pool.revert(...change),
    complete: (attempt) => pool.complete(attempt),
    point: pool.point?.bind(pool),
    namesExactly: pool.namesExactly?.bind(pool),
  };
}
