import * as z from 'zod';
import { Failure, PoolGone } from '../../../ports/failure.ts';
import { jsonSchema } from '../../../rollout/model/json.ts';
import type { Api } from '../api.ts';
import { listOf, metadataSchema, type NodeObject, nodeSchema, optionalText } from '../objects.ts';

export const NODE_POOLS = '/apis/karpenter.sh/v1/nodepools';
export const NODE_CLAIMS = '/apis/karpenter.sh/v1/nodeclaims';
export const NODE_CLASSES = '/apis/karpenter.k8s.aws/v1/ec2nodeclasses';

const conditions = listOf(
  z.object({
    type: z.string(),
    status: z.string(),
    reason: optionalText,
    message: optionalText,
    observedGeneration: z.int().optional(),
  }),
);

/** Loose, since the list is atomic, and a patch must send every budget back whole. */
const budgetSchema = z.looseObject({
  nodes: z.string(),
  reasons: z.array(z.string()).optional(),
  schedule: optionalText,
  duration: optionalText,
});
export type Budget = z.infer<typeof budgetSchema>;

export const nodePoolSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    replicas: z.int().optional(),
    template: z.object({
      spec: z.object({ nodeClassRef: z.object({ group: z.string(), kind: z.string(), name: z.string() }) }),
    }),
    disruption: z.object({ budgets: listOf(budgetSchema) }).default({ budgets: [] }),
  }),
  status: z.object({ conditions, resources: z.object({ nodes: optionalText }).optional() }).optional(),
});
export type NodePoolObject = z.infer<typeof nodePoolSchema>;

export const nodeClassSchema = z.object({
  metadata: metadataSchema,
  spec: z
    .object({ amiSelectorTerms: z.array(z.record(z.string(), jsonSchema)), amiFamily: optionalText })
    .catchall(jsonSchema),
  status: z
    .object({
      conditions,
      amis: listOf(
        z.object({ id: z.string(), requirements: listOf(z.object({ key: z.string(), values: listOf(z.string()) })) }),
      ),
    })
    .default({ conditions: [], amis: [] }),
});
export type NodeClassObject = z.infer<typeof nodeClassSchema>;

const claimSchema = z.object({
  metadata: metadataSchema,
  status: z
    .object({ conditions, providerID: optionalText, imageID: optionalText, nodeName: optionalText })
    .default({ conditions: [] }),
});
export type Claim = z.infer<typeof claimSchema>;

export function conditionOf({ status }: Pick<Claim, 'status'>, type: string) {
  return status.conditions.find((condition) => condition.type === type);
}

export const holds = (claim: Claim, type: string): boolean => conditionOf(claim, type)?.status === 'True';

const isEc2 = ({ spec }: NodePoolObject): boolean => spec.template.spec.nodeClassRef.kind === 'EC2NodeClass';

async function whyNoNodePool(api: Api, name: string): Promise<Failure> {
  const group = await api.get('/apis/karpenter.sh', z.object({ versions: z.array(z.object({ version: z.string() })) }));
  const versions = group?.versions.map(({ version }) => version) ?? [];
  if (versions.includes('v1'))
    return new PoolGone(
      `Kubernetes (${api.name}) has no NodePool ${name}.`,
      'To list them, run: kubectl get nodepools',
    );
  if (!group)
    return new PoolGone(`Kubernetes (${api.name}) has no Karpenter.`, 'Point kubernetes at the cluster that runs it.');
  return new Failure('invalid', `The Karpenter of ${api.name} serves ${versions.join(', ')}, and noderoll needs v1.`, {
    wayOut: 'Upgrade Karpenter to 1.0 or later.',
  });
}

export async function readNodePool(api: Api, name: string): Promise<NodePoolObject> {
  const found = await api.get(`${NODE_POOLS}/${name}`, nodePoolSchema);
  if (found) return found;
  throw await whyNoNodePool(api, name);
}

/** Undefined for a NodeClass of another kind than EC2's. */
export async function readNodeClass(api: Api, pool: NodePoolObject): Promise<NodeClassObject | undefined> {
  const { name } = pool.spec.template.spec.nodeClassRef;
  const found = isEc2(pool) ? await api.get(`${NODE_CLASSES}/${name}`, nodeClassSchema) : undefined;
  if (found || !isEc2(pool)) return found;
  throw new Failure('invalid', `NodePool ${pool.metadata.name} names the EC2NodeClass ${name}, which does not exist.`, {
    wayOut: 'Create it, or mend nodeClassRef.',
  });
}

/** A NodeClaim, and its Node once that has registered. */
export interface Member {
  readonly claim: Claim;
  readonly node: NodeObject | undefined;
}

export async function readMembers(api: Api, nodePool: string): Promise<Member[]> {
  const selector = { labelSelector: `karpenter.sh/nodepool=${nodePool}` };
  const [claims, nodes] = await Promise.all([
    api.list(NODE_CLAIMS, claimSchema, selector),
    api.list('/api/v1/nodes', nodeSchema, selector),
  ]);
  const byProviderId = new Map(nodes.map((node) => [node.spec.providerID, node]));
  return claims.map((claim) => ({
    claim,
    node: claim.status.providerID ? byProviderId.get(claim.status.providerID) : undefined,
  }));
}

/** A merge patch that fails as `conflict` if the object has changed since it was read. */
export async function patchRead(
  api: Api,
  collection: string,
  { metadata: { name, resourceVersion } }: Pick<Claim, 'metadata'>,
  change: { annotations: Record<string, string | null>; spec?: unknown },
  signal: AbortSignal,
): Promise<void> {
  const body = { metadata: { resourceVersion, annotations: change.annotations }, spec: change.spec };
  await api.write({ method: 'PATCH', path: `${collection}/${name}`, body, signal });
}
