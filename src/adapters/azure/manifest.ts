import * as z from 'zod';
import type { CloudManifest, PoolSpec } from '../../ports/cloud.ts';
import type { Json } from '../../rollout/json.ts';
import { agentPoolRefusals } from './agent-pool-settings.ts';
import { idSchema, parentOf } from './ids.ts';
import { rollingRefusals } from './rolling-settings.ts';

export const scaleSetAddressSchema = z.strictObject({
  scaleSet: idSchema('Microsoft.Compute/virtualMachineScaleSets/NAME'),
});

export const agentPoolAddressSchema = z.strictObject({
  agentPool: idSchema('Microsoft.ContainerService/managedClusters/CLUSTER/agentPools/NAME'),
});

/** An image definition of a Compute Gallery. */
export const galleryImageSchema = idSchema('Microsoft.Compute/galleries/GALLERY/images/IMAGE');

/** `{}` is the cluster of an `aks` pool. */
export const aksClusterSchema = z.union([
  idSchema('Microsoft.ContainerService/managedClusters/NAME'),
  z.strictObject({}),
]);

/** The ID of the cluster under `kubernetes.aks`. Undefined if that names none, and the pool is no agent pool. */
export function aksClusterOf(address: Json, pool: PoolSpec): string | undefined {
  const own = agentPoolAddressSchema.safeParse(pool.address).data;
  return typeof address === 'string' ? address : own && parentOf(own.agentPool);
}

const secretId = idSchema('Microsoft.KeyVault/vaults/VAULT/secrets/NAME');

/** A Key Vault secret whose value is a kubeconfig. */
export const keyVaultClusterSchema = z.union([
  secretId,
  z.strictObject({ id: secretId, context: z.string().min(1).optional() }),
]);

export const deploymentSchema = z.strictObject({ functionApp: idSchema('Microsoft.Web/sites/NAME') });

const azureType = z.string().regex(/^Microsoft\./i);
const envelope = z.union([z.object({ eventType: azureType }), z.object({ type: azureType })]);

export const azureManifest: CloudManifest = {
  name: 'azure',
  scheme: 'azblob',
  pools: {
    azure: { address: scaleSetAddressSchema, managed: false, image: galleryImageSchema, refusals: rollingRefusals },
    // AKS offers one node image at a time.
    aks: { address: agentPoolAddressSchema, managed: true, image: z.literal('latest'), refusals: agentPoolRefusals },
  },
  clusters: { aks: aksClusterSchema, keyVault: keyVaultClusterSchema },
  clusterName: (kind, address, pool) => (kind === 'aks' ? aksClusterOf(address, pool)?.toLowerCase() : undefined),
  checks: [],
  deployment: deploymentSchema,
  sends: (event) => envelope.safeParse(Array.isArray(event) ? event[0] : event).success,
  open: async (env) => (await import('./cloud.ts')).azureCloud({ env }),
};
