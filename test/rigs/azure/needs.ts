// What Resource Manager checks beyond a call's own action: one more on each resource that the request refers to. It
// answers LinkedAuthorizationFailed without. The fake enforces this table against our role.
// Source: the list of permissions for each provider in Azure's RBAC documentation, by its "join" actions, and the
// roles that cluster-api-provider-azure and AKS document for writing a scale set.
const LINKS = [
  [/\/galleries\/[^/]+\/images\/[^/]+$/i, 'Microsoft.Compute/galleries/images/read'],
  [/\/galleries\/[^/]+\/images\/[^/]+\/versions\//i, 'Microsoft.Compute/galleries/images/versions/read'],
  [/Microsoft\.Compute\/images\//i, 'Microsoft.Compute/images/read'],
  [/\/diskEncryptionSets\//i, 'Microsoft.Compute/diskEncryptionSets/read'],
  [/\/subnets\//i, 'Microsoft.Network/virtualNetworks/subnets/join/action'],
  [/\/networkSecurityGroups\//i, 'Microsoft.Network/networkSecurityGroups/join/action'],
  [/\/applicationSecurityGroups\//i, 'Microsoft.Network/applicationSecurityGroups/joinIpConfiguration/action'],
  [/\/publicIPPrefixes\//i, 'Microsoft.Network/publicIPPrefixes/join/action'],
  [/\/loadBalancers\/.*\/backendAddressPools\//i, 'Microsoft.Network/loadBalancers/backendAddressPools/join/action'],
  [/\/loadBalancers\/.*\/inboundNatPools\//i, 'Microsoft.Network/loadBalancers/inboundNatPools/join/action'],
  [/\/loadBalancers\/.*\/probes\//i, 'Microsoft.Network/loadBalancers/probes/join/action'],
  [/\/applicationGateways\//i, 'Microsoft.Network/applicationGateways/backendAddressPools/join/action'],
  // An autoscale setting refers to its target.
  [/\/virtualMachineScaleSets\/[^/]+$/i, 'Microsoft.Compute/virtualMachineScaleSets/write'],
];

/** The further actions that a write with this body needs. */
export function linkedActions(body) {
  const ids = JSON.stringify(body ?? {}).match(/(?<=")\/subscriptions\/[^"]+/gi) ?? [];
  return LINKS.flatMap(([pattern, action]) => (ids.some((id) => pattern.test(id)) ? [action] : []));
}
