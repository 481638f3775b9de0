import * as z from 'zod';
import type { PoolSpec } from '../../ports/cloud.ts';
import type { Json } from '../../rollout/model/json.ts';
import { idSchema, parentOf } from './ids.ts';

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

export const deploymentSchema = z.strictObject({
  functionApp: idSchema('Microsoft.Web/sites/NAME'),
  kubeconfig: secretId.optional(),
});
