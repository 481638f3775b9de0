import type { FoundPool } from '../../ports/cloud.ts';
import { Failure, unless } from '../../ports/failure.ts';
import { type Arm, all } from './arm.ts';
import { agentPoolOf } from './conflicts.ts';
import { parseId, sameId } from './ids.ts';
import { listSets } from './set-resource.ts';

/** The scale sets and AKS agent pools in `SUBSCRIPTION` or `SUBSCRIPTION/GROUP`. */
export async function discover(arm: Arm, scope: string | undefined): Promise<FoundPool[]> {
  const [, subscription, group] =
    /^(?:\/subscriptions\/)?([\da-f-]{36})(?:(?:\/resourceGroups)?\/([\w.()-]+))?$/i.exec(scope ?? '') ?? [];
  if (!subscription) {
    throw new Failure('invalid', scope ? `${scope} is no Azure subscription.` : 'No Azure subscription is named.', {
      wayOut: 'Add --scope SUBSCRIPTION_ID or --scope SUBSCRIPTION_ID/GROUP. To see yours, run: az account show',
    });
  }
  const id = `/subscriptions/${subscription}${group ? `/resourceGroups/${group}` : ''}`;
  const call = { subject: id, action: 'Microsoft.ContainerService/managedClusters/read' };
  const [sets, clusters = []] = await Promise.all([
    listSets(arm, id),
    // A subscription that never had a cluster has not registered their provider, and answers 409.
    arm
      .aks(subscription, call, (sdk, context, options) => all(sdk.listClusters(context, options)))
      .catch(unless('conflict', 'denied')),
  ]);
  const plain = sets
    .filter((set) => agentPoolOf(set) === undefined && set.properties.virtualMachineProfile)
    .map(({ id, name, sku, tags }) => ({
      name,
      kind: 'azure',
      address: { scaleSet: id },
      size: sku.capacity,
      tags: tags ?? {},
    }));
  const managed = clusters.flatMap(({ id = '', name: cluster, tags, agentPoolProfiles = [] }) =>
    group && !sameId(parseId(id).group, group)
      ? []
      : agentPoolProfiles.map((pool) => ({
          name: `${cluster}-${pool.name}`,
          kind: 'aks',
          address: { agentPool: `${id}/agentPools/${pool.name}` },
          size: pool.count ?? 0,
          tags: { ...tags, ...pool.tags },
          kubernetes: { aks: id },
        })),
  );
  return [...plain, ...managed];
}
