import type { SetResource } from './set-resource.ts';

/** A resource that a request refers to, and the action that Azure checks on it besides the request's own. */
export interface Link {
  readonly id: string;
  readonly action: string;
}

/** A resource type, and what follows it in the action's name, as in `Microsoft.Compute/images/read`. */
const ACTIONS = [
  ['Microsoft.Compute/diskEncryptionSets', 'read'],
  ['Microsoft.Compute/galleries/images', 'read'],
  ['Microsoft.Compute/galleries/images/versions', 'read'],
  ['Microsoft.Compute/images', 'read'],
  ['Microsoft.Network/applicationGateways/backendAddressPools', 'join/action'],
  ['Microsoft.Network/applicationSecurityGroups', 'joinIpConfiguration/action'],
  ['Microsoft.Network/loadBalancers/backendAddressPools', 'join/action'],
  ['Microsoft.Network/loadBalancers/inboundNatPools', 'join/action'],
  ['Microsoft.Network/loadBalancers/probes', 'join/action'],
  ['Microsoft.Network/networkSecurityGroups', 'join/action'],
  ['Microsoft.Network/publicIPPrefixes', 'join/action'],
  ['Microsoft.Network/virtualNetworks/subnets', 'join/action'],
] as const;

/** `Microsoft.Network/virtualNetworks/subnets` of a subnet's ID. */
function typeOf(id: string): string {
  const [provider, ...rest] = id.split('/').slice(6);
  return [provider, ...rest.filter((_, index) => index % 2 === 0)].join('/');
}

/** What a rollback may write back into a scale set's profile. */
export function linksOf({ properties }: SetResource): Link[] {
  const ids =
    JSON.stringify(properties.virtualMachineProfile ?? {}).match(/(?<="id":")\/subscriptions\/[^"\\?#]+(?=")/gi) ?? [];
  return [...new Set(ids)].flatMap((id) =>
    ACTIONS.filter(([type]) => type.toLowerCase() === typeOf(id).toLowerCase()).map(([type, end]) => ({
      id,
      action: `${type}/${end}`,
    })),
  );
}
