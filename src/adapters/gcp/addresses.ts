import * as z from 'zod';
import type { PoolSpec } from '../../ports/cloud.ts';
import { parentOf } from './paths.ts';

/** A project may be scoped by a domain, as in `example.com:acme`. */
const PROJECT = '[a-z0-9][a-z0-9.:-]*';
const NAME = '[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?';

function path(pattern: string, example: string) {
  return z.string().regex(new RegExp(`^projects/${PROJECT}/${pattern}$`), `expected a path such as ${example}`);
}

const cluster = path(`locations/${NAME}/clusters/${NAME}`, 'projects/acme/locations/us-central1/clusters/shop');

export const projectSchema = z.string().regex(new RegExp(`^${PROJECT}$`), 'expected a project ID, such as acme');

export const groupAddressSchema = z.strictObject({
  instanceGroup: path(
    `(?:zones|regions)/${NAME}/instanceGroupManagers/${NAME}`,
    'projects/acme/regions/us-central1/instanceGroupManagers/web',
  ),
  /** What the group's autoscaler may do during a rollout. The default is `scale-out`. */
  autoscaler: z.enum(['scale-out', 'pause']).optional(),
});
export type GroupAddress = z.infer<typeof groupAddressSchema>;

export const gkeAddressSchema = z.union([
  z.strictObject({
    nodePool: path(
      `locations/${NAME}/clusters/${NAME}/nodePools/${NAME}`,
      'projects/acme/locations/us-central1/clusters/shop/nodePools/api',
    ),
  }),
  /** All the node pools that this cluster makes by itself, as one pool. */
  z.strictObject({ autoProvisioning: cluster }),
]);
export type GkeAddress = z.infer<typeof gkeAddressSchema>;

export function clusterOf(address: GkeAddress): string {
  return 'nodePool' in address ? parentOf(address.nodePool) : address.autoProvisioning;
}

/** Without `cluster`, it is the cluster of the pool. */
export const gkeClusterSchema = z.union([
  cluster,
  z.strictObject({ cluster: cluster.optional(), endpoint: z.enum(['default', 'private', 'dns']).optional() }),
]);

/** The path of the cluster under `kubernetes.gke`. Undefined if that names none, and the pool is no node pool. */
export function gkeClusterOf(address: z.infer<typeof gkeClusterSchema>, pool: PoolSpec): string | undefined {
  const own = gkeAddressSchema.safeParse(pool.address).data;
  return typeof address === 'string' ? address : (address.cluster ?? (own && clusterOf(own)));
}

const secret = path('secrets/[\\w-]+', 'projects/acme/secrets/kubeconfig');

/** A Secret Manager secret whose latest version is a kubeconfig. */
export const secretClusterSchema = z.union([secret, z.strictObject({ secret, context: z.string().min(1).optional() })]);

/** An image family: by its path, or by its name in the pool's own project. */
export const familySchema = z
  .string()
  .regex(
    new RegExp(`^(?:projects/${PROJECT}/global/images/family/)?${NAME}$`),
    'expected an image family, such as web-node or projects/acme/global/images/family/web-node',
  );

export const deploymentSchema = z.strictObject({
  workflow: path(
    `locations/${NAME}/workflows/[\\w-]+`,
    'projects/acme/locations/us-central1/workflows/noderoll',
  ).optional(),
  kubeconfig: secret.optional(),
});
