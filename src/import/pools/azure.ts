import { IGNORED, REMEDIES } from '../advice.ts';
import { Draft, percent, remark, seconds } from '../draft.ts';
import { type FollowLink, Settings } from '../settings.ts';
import { textOf, Unknown, type Value } from '../value.ts';
import { warnOfAksChannels, warnOfControlPlane } from './dangers.ts';

export interface AzurePlace {
  readonly label: string;
  readonly subscription?: Value | undefined;
  readonly resourceGroup?: Value | undefined;
  readonly cluster?: Value | undefined;
  /** The whole ID of the AKS cluster, where that is known. */
  readonly clusterId?: string | undefined;
}

export function azureId(draft: Draft, place: AzurePlace, resource: string): string {
  const subscription = draft.part('the subscription', place.subscription);
  const group = draft.part('the resource group', place.resourceGroup);
  return `/subscriptions/${subscription}/resourceGroups/${group}/providers/${resource}`;
}

export function agentPoolId(draft: Draft, place: AzurePlace, name: string): string {
  const cluster = (): string =>
    `Microsoft.ContainerService/managedClusters/${draft.part('the AKS cluster', place.cluster)}`;
  return `${place.clusterId ?? azureId(draft, place, cluster())}/agentPools/${name}`;
}

export function idOf(resource: Settings): string | undefined {
  const id = textOf(resource.raw('id'));
  return /^\/subscriptions\//i.test(id) ? id : undefined;
}

function readRolling(rolling: Settings, draft: Draft): void {
  const batch = percent(rolling.number('max_batch_instance_percent', 20));
  const surges = rolling.flag(['maximum_surge_instances_enabled', 'max_surge', 'max_surge_enabled'], false);
  draft.set({
    strategy: 'surge',
    ...(surges !== undefined && batch && { maxSurge: surges ? batch : 0, maxUnavailable: surges ? 0 : batch }),
    batchSize: batch,
    batchSoak: rolling.duration('pause_time_between_batches', '0s'),
    maxUnhealthy: percent(rolling.number('max_unhealthy_instance_percent', 20)),
    maxUnhealthyUpgraded: percent(rolling.number('max_unhealthy_upgraded_instance_percent', 20)),
  });
  rolling.reportRest();
}

function readProbe(probe: Settings, draft: Draft): void {
  const protocol = probe.word('protocol');
  if (protocol !== 'http') {
    if (probe.known && !(probe.raw('protocol') instanceof Unknown))
      draft.noEquivalent(`a health probe by ${protocol ?? 'tcp'}; noderoll asks by HTTP, on port 10256`);
    return;
  }
  const inARow = probe.number(['probe_threshold', 'number_of_probes']);
  const health = {
    port: probe.number('port', 80),
    path: probe.text('request_path')?.replace(/^\/?/, '/'),
    interval: seconds(probe.number('interval_in_seconds')),
    unhealthyAfter: inARow,
  };
  draft.set({ health });
  probe.noEquivalent(['grace_period'], '; health.bootTimeout is the nearest');
}

function readHealth(set: Settings, attached: readonly Value[], follow: FollowLink, draft: Draft): void {
  const profile = set.block('virtual_machine_profile');
  const extensions = [
    ...set.blocks(['extension', 'extensions']),
    ...profile.block('extension_profile').blocks('extensions'),
    ...attached.map((extension) => new Settings(extension, draft, 'extension')),
  ];
  // Azure's CLI renames the extension's own type, to keep it apart from the resource's.
  const isHealth = (extension: Settings) =>
    /^ApplicationHealth/i.test(textOf(extension.raw(['typePropertiesType', 'type'])));
  const extension = extensions.find(isHealth);
  const reference = set.raw('health_probe_id') ?? profile.block('network_profile').block('health_probe').raw('id');
  const balancerProbe = follow(reference);
  if (extension) readProbe(extension.block('settings'), draft);
  else if (balancerProbe) readProbe(new Settings(balancerProbe, draft, 'probe'), draft);
  else if (reference) draft.unresolved("the load balancer's health probe (health_probe_id), which is not in the file");
}

function readRepair(repair: Settings, draft: Draft): void {
  if (!repair.flag('enabled')) return;
  draft.set({ repair: { gracePeriod: repair.duration('grace_period') } });
  draft.report.add(
    "no exact equivalent: the repair's grace_period (gracePeriod); Azure counts from an instance's last change of state, noderoll from its first failed probe",
  );
  if (repair.word(['action', 'repair_action'], 'replace') !== 'replace')
    repair.noEquivalent(['action', 'repair_action']);
  draft.remedies.push('switch automatic_instance_repair off, if noderoll should drain a node before it is repaired');
}

/** `attached`: extensions that are resources of their own. */
export function scaleSet(
  given: Settings,
  place: AzurePlace,
  follow: FollowLink,
  attached: readonly Value[] = [],
): Draft {
  const draft = new Draft(place.label);
  const set = given.for(draft);
  const name = set.given('name');
  draft.name = textOf(name) || place.label;
  const resourceGroup = set.raw(['resource_group_name', 'resource_group']) ?? place.resourceGroup;
  const resource = (): string => `Microsoft.Compute/virtualMachineScaleSets/${draft.part('its name', name)}`;
  draft.address = { azure: { scaleSet: idOf(set) ?? azureId(draft, { ...place, resourceGroup }, resource()) } };
  draft.ignoreChanges = IGNORED.azure;
  warnOfControlPlane(given, draft);
  const upgrade = set.has('upgrade_policy') ? set.block('upgrade_policy') : set;
  const mode = upgrade.word(['upgrade_mode', 'upgrade_policy_mode', 'os_upgrade_mode', 'mode']);
  const rolling = (set.has('rolling_upgrade_policy') ? set : upgrade).block('rolling_upgrade_policy');
  if (rolling.present || mode === 'rolling') readRolling(rolling, draft);
  if (mode === 'rolling' || mode === 'automatic') draft.competes(`${mode} upgrade mode`, REMEDIES.azure);
  const images = upgrade.block('automatic_os_upgrade_policy');
  const automatic = ['enable_automatic_os_upgrade', 'automatic_os_upgrade_enabled'];
  const why = ', by which Azure reimages its VMs undrained; switch it off, and see follow';
  if (images.flag(automatic)) images.noEquivalent(automatic, why);
  if (set.flag('automatic_os_upgrade')) set.noEquivalent(['automatic_os_upgrade'], why);
  readHealth(set, attached, follow, draft);
  readRepair(set.block(['automatic_instance_repair', 'automatic_repairs_policy']), draft);
  return draft;
}

export function agentPool(given: Settings, place: AzurePlace): Draft {
  const draft = new Draft(place.label);
  const pool = given.for(draft);
  // An ARM template names a child CLUSTER/POOL.
  const whole = pool.given('name');
  const end =
    whole instanceof Unknown ? /\/([^/]+)$/.exec(whole.clues.ending ?? '')?.[1] : textOf(whole).split('/').at(-1);
  const name = end || whole;
  draft.name = end || place.label;
  draft.address = { aks: { agentPool: idOf(pool) ?? agentPoolId(draft, place, draft.part('its name', name)) } };
  draft.ignoreChanges = IGNORED.aks;
  const upgrade = pool.block('upgrade_settings');
  if (!upgrade.present) return draft;
  const maxUnavailable = upgrade.amount('max_unavailable');
  const inPlace = !upgrade.has('max_surge') && Number.parseFloat(String(maxUnavailable)) > 0;
  draft.set({
    strategy: 'surge',
    // Terraform takes only one of the two, and then sets the other to zero.
    maxSurge: upgrade.amount('max_surge') ?? (inPlace ? 0 : undefined),
    maxUnavailable,
    batchSoak: seconds(upgrade.number('node_soak_duration_in_minutes'), 60),
    // Terraform's state has 0 for a timeout that was never set.
    drain: { timeout: seconds(upgrade.number('drain_timeout_in_minutes') || undefined, 60) },
  });
  upgrade.reportRest();
  return draft;
}

/** The pools that a cluster's own definition holds. */
export function aksCluster(cluster: Settings, place: AzurePlace): Draft[] {
  const resourceGroup = cluster.raw(['resource_group_name', 'resource_group']) ?? place.resourceGroup;
  const within = { ...place, resourceGroup, cluster: cluster.raw('name'), clusterId: idOf(cluster) };
  const pools = cluster.known
    ? cluster.blocks(['default_node_pool', 'agent_pool_profile', 'agent_pool_profiles'])
    : [cluster];
  if (pools.length === 0)
    return [remark(textOf(cluster.raw('name')) || place.label, 'an AKS cluster that declares no pool itself').draft];
  const drafts = pools.map((pool) => agentPool(pool, within));
  for (const draft of drafts) warnOfAksChannels(cluster, draft);
  return drafts;
}
