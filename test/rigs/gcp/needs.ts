// Which permissions a call needs, given what its resource refers to. The fake enforces this table against our roles.
// Google's reference names only a method's own permission, so each further row gives its source.

/** `compute.healthChecks` of `projects/P/global/healthChecks/NAME`, and likewise for the regional and legacy kinds. */
export function checkKind(link) {
  if (link.includes('/regions/')) return 'compute.regionHealthChecks';
  return `compute.${link.split('/').at(-2)}`;
}

const when = (applies, ...permissions) => (applies ? permissions : []);
const interfacesOf = ({ networkInterfaces = [] }) => networkInterfaces;

/** Source: Compute Engine's reference for instances.insert, which lists a permission for each field. */
const toLaunch = (properties) => [
  'compute.instances.create',
  'compute.disks.create',
  ...when(properties.metadata?.items?.length, 'compute.instances.setMetadata'),
  ...when(properties.tags?.items?.length, 'compute.instances.setTags'),
  ...when(properties.labels, 'compute.instances.setLabels'),
  ...when(properties.serviceAccounts, 'compute.instances.setServiceAccount', 'iam.serviceAccounts.actAs'),
  ...interfacesOf(properties).flatMap(({ accessConfigs }) => [
    'compute.subnetworks.use',
    ...when(accessConfigs, 'compute.subnetworks.useExternalIp'),
  ]),
];

/** `template` is the one that the patch gives the group, if it gives one. */
export const toPatchGroup = (group, template) => [
  'compute.instanceGroupManagers.update',
  // Whatever the patch holds. Source: users' reports of "Required 'compute.healthChecks.use' permission"; no page of Google's.
  ...(group.autoHealingPolicies ?? []).map(({ healthCheck }) => `${checkKind(healthCheck)}.use`),
  // Unconfirmed, and assumed by analogy with the health check.
  ...when(group.targetPools?.length, 'compute.targetPools.use'),
  // Source: Google's guide to managed instance groups and IAM. The caller must be able to make the machines.
  ...(template ? ['compute.instanceTemplates.useReadOnly', ...toLaunch(template.properties)] : []),
];

export const toMakeTemplate = (properties) => [
  'compute.instanceTemplates.create',
  'compute.images.useReadOnly',
  // Unconfirmed, and assumed.
  ...when(properties.serviceAccounts, 'iam.serviceAccounts.actAs'),
];

/** Source: GKE's guide to network isolation. */
export const TO_USE_DNS_ENDPOINT = 'container.clusters.connect';
