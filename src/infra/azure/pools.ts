import type { ManagedCluster } from '@azure/arm-containerservice';
import {
  agentPoolAddressSchema,
  aksClusterOf,
  keyVaultClusterSchema,
  scaleSetAddressSchema,
} from '../../adapters/azure/addresses.ts';
import { findScaleSet } from '../../adapters/azure/aks/api.ts';
import type { Arm } from '../../adapters/azure/arm.ts';
import { parentOf, parseId } from '../../adapters/azure/ids.ts';
import { linksOf } from '../../adapters/azure/links.ts';
import { readSet, type SetResource } from '../../adapters/azure/set-resource.ts';
import type { PoolConfig } from '../../config/config.ts';
import { cannotDeploy } from '../deployment.ts';

/** What a deployment must know of one pool. */
export interface AzurePool {
  readonly pool: PoolConfig;
  readonly subscription: string;
  /** The ID of its virtual network. */
  readonly network: string;
  readonly subnets: readonly string[];
  /** Those on its network interfaces. */
  readonly securityGroups: readonly string[];
  /** The IDs of all that the functions read, write or refer to. */
  readonly resources: readonly string[];
  readonly aks: (ManagedCluster & { readonly id: string }) | undefined;
  /** The ID of a Key Vault secret that holds its kubeconfig. */
  readonly secret: string | undefined;
}

async function readCluster(arm: Arm, id: string): Promise<NonNullable<AzurePool['aks']>> {
  const { subscription, group, name } = parseId(id);
  const call = { subject: `AKS cluster ${name}`, action: 'Microsoft.ContainerService/managedClusters/read' };
  return {
    ...(await arm.aks(subscription, call, (sdk, context, options) => sdk.getCluster(context, group, name, options))),
    id,
  };
}

async function setOf(arm: Arm, pool: PoolConfig, id: string): Promise<SetResource> {
  if (pool.kind !== 'aks') return readSet(arm, id);
  const { nodeResourceGroup } = await readCluster(arm, parentOf(id));
  const set = await findScaleSet(arm, id, nodeResourceGroup);
  if (set) return set;
  throw cannotDeploy(
    pool,
    `it has no scale set in ${nodeResourceGroup}.`,
    'Pools of type VirtualMachines are not supported. Take it out of the config.',
  );
}

export async function readPool(arm: Arm, pool: PoolConfig): Promise<AzurePool> {
  const id =
    pool.kind === 'aks'
      ? agentPoolAddressSchema.parse(pool.address).agentPool
      : scaleSetAddressSchema.parse(pool.address).scaleSet;
  const set = await setOf(arm, pool, id);
  const linked = linksOf(set).map((link) => link.id);
  const subnets = linked.filter((one) => /\/subnets\//i.test(one));
  if (!subnets[0]) throw cannotDeploy(pool, 'its scale set names no subnet.', 'Give its profile a network interface.');

  const cluster = pool.kubernetes && 'cloud' in pool.kubernetes ? pool.kubernetes : undefined;
  const aksId = cluster?.kind === 'aks' ? aksClusterOf(cluster.address, pool) : undefined;
  const written = cluster?.kind === 'keyVault' ? keyVaultClusterSchema.parse(cluster.address) : undefined;
  const secret = typeof written === 'object' ? written.id : written;
  // AKS writes its own scale set, and its images are Microsoft's.
  const referred = pool.kind === 'aks' ? [] : [...linked, ...(pool.follow ? [String(pool.follow.image)] : [])];
  return {
    pool,
    subnets,
    secret,
    subscription: parseId(id).subscription.toLowerCase(),
    network: parentOf(subnets[0]),
    securityGroups: linked.filter((one) => /\/networkSecurityGroups\//i.test(one)),
    resources: [id, set.id, ...referred, ...[aksId, secret].filter((one) => one !== undefined)],
    aks: aksId === undefined ? undefined : await readCluster(arm, aksId),
  };
}
