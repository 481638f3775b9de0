import { NO_REIMAGING } from '../advice.ts';
import { type Draft, type Found, remark } from '../draft.ts';
import { autoScalingGroup, eksNodeGroup } from '../pools/aws.ts';
import { type AzurePlace, agentPool, aksCluster, idOf, scaleSet } from '../pools/azure.ts';
import { RESIZERS, warnOfAksChannels } from '../pools/dangers.ts';
import { type GooglePlace, gkeCluster, gkeNodePool, instanceGroup, placeOf } from '../pools/google.ts';
import { type FollowLink, Settings } from '../settings.ts';
import { type Fields, fieldsOf, textOf, Unknown, type Value } from '../value.ts';

/** One instance of a resource, from source, a plan or a state. */
export interface Resource extends Pick<Found, 'isRemote' | 'ignored'> {
  readonly type: string;
  readonly name: string;
  /** Such as `module.pools.aws_autoscaling_group.nodes`. */
  readonly address: string;
  readonly values: Fields;
  readonly provider: Settings;
  /** Why it may not exist, or exist more than once. */
  readonly uncertainties?: readonly string[];
}

const SCALE_SET = /^azurerm_(\w+_)?virtual_machine_scale_set$/;
const INSTANCE_GROUP = /^google_compute_(region_)?instance_group_manager$/;
const CLUSTERS_AND_POOLS =
  /^(aws_(autoscaling_group|eks_node_group)|azurerm_kubernetes_cluster(_node_pool)?|google_container_(cluster|node_pool))$/;
const EXTENSION = 'azurerm_virtual_machine_scale_set_extension';
const AZAPI_POOL = /Microsoft\.(ContainerService\/managedClusters(\/agentPools)?|Compute\/virtualMachineScaleSets)@/i;

/** By type: the attribute that names the pool which it resizes. */
const RESIZER_TARGETS: Readonly<Record<string, string>> = {
  azurerm_monitor_autoscale_setting: 'target_resource_id',
  aws_autoscaling_policy: 'autoscaling_group_name',
  aws_autoscaling_schedule: 'autoscaling_group_name',
  google_compute_autoscaler: 'target',
  google_compute_region_autoscaler: 'target',
};

const OPAQUE =
  /^(aws_cloudformation_stack|azurerm_(\w*template_deployment|kubernetes_automatic_cluster)|awscc_(autoscaling_auto_scaling_group|eks_nodegroup))$/;

/** `written` is the resource's block, or its values. */
export function isOfInterest(type: string, written: Fields): boolean {
  if (type === 'azapi_resource') return AZAPI_POOL.test(textOf(written.type));
  const isPool = [SCALE_SET, INSTANCE_GROUP, CLUSTERS_AND_POOLS, OPAQUE].some((pattern) => pattern.test(type));
  return isPool || type === EXTENSION || Object.hasOwn(RESIZER_TARGETS, type);
}

/** The resources of one import, which refer to each other. */
class Links {
  readonly follow: FollowLink;
  readonly #attached = new Map<Value | undefined, Resource[]>();

  constructor(all: readonly Resource[]) {
    const byLink = new Map<string, Fields>();
    const pathOf = (link: Value | undefined): string =>
      textOf(link)
        .replace(/^.*?\bprojects\//, '')
        .toLowerCase();
    for (const { values } of all) for (const link of [values.id, values.self_link]) byLink.set(pathOf(link), values);
    byLink.delete('');
    this.follow = (reference) => (reference instanceof Unknown ? reference.clues.owner : byLink.get(pathOf(reference)));
    for (const resource of all) {
      const key = resource.type === EXTENSION ? 'virtual_machine_scale_set_id' : RESIZER_TARGETS[resource.type];
      const link = key ? resource.values[key] : undefined;
      // AWS names a group by its name.
      const target = link === undefined ? undefined : (this.follow(link) ?? link);
      if (target) this.#attached.set(target, [...(this.#attached.get(target) ?? []), resource]);
    }
  }

  attachedTo({ values }: Resource): Resource[] {
    return [values, values.name].flatMap((key) => this.#attached.get(key) ?? []);
  }

  /** The cluster of which `link` is the ID. */
  clusterAt(link: Value | undefined): Fields | undefined {
    return link instanceof Unknown && !/_cluster\.|azapi_/.test(link.what) ? undefined : this.follow(link);
  }
}

/** A zonal resource falls back on the provider's zone, and never on its region. */
function googlePlace({ type, name, provider }: Resource): GooglePlace {
  const zone = provider.text('zone');
  const isRegional = type.includes('_region_');
  const location = isRegional ? provider.text('region', zone?.replace(/-[a-z]$/, '')) : zone;
  return {
    label: name,
    project: provider.text('project'),
    location,
    isZonal: INSTANCE_GROUP.test(type) && !isRegional,
  };
}

function azurePlace({ name, provider }: Resource): AzurePlace {
  return { label: name, subscription: provider.given('subscription_id') };
}

/** What an azapi resource's `parent_id` says: it is a resource group's ID, or a cluster's. */
function withinParent(place: AzurePlace, parent: Value | undefined): AzurePlace {
  if (!(parent instanceof Unknown)) {
    const [, , subscription, , resourceGroup] = textOf(parent).split('/');
    return { label: place.label, subscription, resourceGroup };
  }
  const isGroup = parent.what.includes('azurerm_resource_group.');
  return isGroup
    ? { ...place, resourceGroup: parent.clues.owner?.name }
    : { label: place.label, resourceGroup: parent };
}

function nodePoolOfAks(settings: Settings, link: Value | undefined, around: AzurePlace, links: Links): Draft {
  const cluster = links.clusterAt(link);
  const place = cluster?.parent_id
    ? withinParent(around, cluster.parent_id)
    : { ...around, resourceGroup: cluster?.resource_group_name };
  const clusterId = idOf(new Settings({ id: link ?? null }));
  const draft = agentPool(settings, {
    ...place,
    clusterId,
    cluster: cluster?.name ?? (link instanceof Unknown ? link : undefined),
  });
  if (cluster) warnOfAksChannels(new Settings(cluster.body ?? cluster), draft);
  return draft;
}

/** Its `body` is what an ARM template would hold. */
function fromAzapi(resource: Resource, links: Links): Draft[] {
  const { type, name = null, body, parent_id } = resource.values;
  const decoded = new Settings(body).value;
  const settings = new Settings({
    ...fieldsOf(decoded),
    name,
    ...(decoded instanceof Unknown && { properties: decoded }),
  });
  if (type instanceof Unknown) return [remark(resource.address, `unresolved: its type (${type.what})`).draft];
  const kind = AZAPI_POOL.exec(textOf(type));
  if (!kind) return [];
  if (kind[2]) return [nodePoolOfAks(settings, parent_id, azurePlace(resource), links)];
  const place = withinParent(azurePlace(resource), parent_id);
  return /managedClusters/i.test(kind[0]) ? aksCluster(settings, place) : [scaleSet(settings, place, links.follow)];
}

function fromScaleSet(resource: Resource, links: Links): Draft {
  const extensions = links.attachedTo(resource).filter(({ type }) => type === EXTENSION);
  const attached = extensions.map(({ values }) => values);
  const draft = scaleSet(new Settings(resource.values), azurePlace(resource), links.follow, attached);
  const features = resource.provider.block('features').block('virtual_machine_scale_set');
  const reimages = ['roll_instances_when_required', 'reimage_on_manual_upgrade'].some(
    (key) => features.flag(key) !== false,
  );
  if (reimages && /_(linux|windows)_/.test(resource.type)) draft.remedies.push(NO_REIMAGING);
  return draft;
}

/** A cluster with no `node_pool` block gets a pool called default-pool, unless Terraform is told to delete that. */
function fromGkeCluster(resource: Resource): Draft[] {
  const cluster = new Settings(resource.values);
  const declared = cluster.blocks('node_pool');
  // A state lists the pools that there are, those with resources of their own too. Twins are dropped by their address.
  if (cluster.has('self_link')) return gkeCluster(cluster, googlePlace(resource), declared);
  const pools = declared.length > 0 ? declared : [new Settings({ name: 'default-pool' })];
  const removes = cluster.flag('remove_default_node_pool', false);
  const kept = pools.filter((pool) => removes === false || pool.raw('name') !== 'default-pool');
  const uncertainty = 'unresolved: whether it keeps its default-pool (remove_default_node_pool), which is left out';
  const drafts = gkeCluster(cluster, googlePlace(resource), kept);
  return removes === undefined ? [...drafts, remark(resource.address, uncertainty).draft] : drafts;
}

function fromGkeNodePool(resource: Resource, links: Links, all: readonly Resource[]): Draft {
  const { values } = resource;
  const byId = links.clusterAt(values.cluster);
  if (byId && (values.cluster instanceof Unknown ? values.cluster.what.includes('.id') : true)) {
    // The cluster's ID says where the pool is, whatever the pool says.
    const own = new Settings({ ...values, cluster: byId.name ?? null, project: null, location: null });
    return gkeNodePool(own, placeOf(new Settings(byId), googlePlace(resource)), false, new Settings(byId));
  }
  const [named, ...more] = all.filter(
    (other) => other.type === 'google_container_cluster' && other.values.name === values.cluster,
  );
  const cluster = named && more.length === 0 ? new Settings(named.values) : undefined;
  const place = googlePlace(resource);
  const location = place.location ?? (cluster && placeOf(cluster, place).location);
  return gkeNodePool(new Settings(values), { ...place, location }, false, cluster);
}

/** The address of an AWS pool does not say which account it is in. */
function withAccount(draft: Draft, provider: Settings): Draft {
  const account = provider.block('assume_role').raw('role_arn') ?? provider.raw('profile');
  if (account === undefined) return draft;
  draft.account = account instanceof Unknown ? account.what : textOf(account);
  draft.warn(`Terraform reaches it as ${draft.account}. If that is another account than noderoll's own, set roleArn`);
  return draft;
}

function translate(resource: Resource, links: Links, clusters: readonly Resource[]): Draft[] {
  const { type, name, values, provider } = resource;
  const settings = new Settings(values);
  if (INSTANCE_GROUP.test(type)) return [instanceGroup(settings, googlePlace(resource), links.follow)];
  if (SCALE_SET.test(type)) return [fromScaleSet(resource, links)];
  if (OPAQUE.test(type))
    return [remark(resource.address, 'not looked into; if it makes pools, find them with: noderoll init').draft];
  switch (type) {
    case 'aws_autoscaling_group':
      return [withAccount(autoScalingGroup(settings, { label: name, region: provider.given('region') }), provider)];
    case 'aws_eks_node_group':
      return [withAccount(eksNodeGroup(settings, { label: name, region: provider.given('region') }), provider)];
    case 'azurerm_kubernetes_cluster':
      return aksCluster(settings, azurePlace(resource));
    case 'azurerm_kubernetes_cluster_node_pool':
      return [nodePoolOfAks(settings, values.kubernetes_cluster_id, azurePlace(resource), links)];
    case 'azapi_resource':
      return fromAzapi(resource, links);
    case 'google_container_cluster':
      return fromGkeCluster(resource);
    case 'google_container_node_pool':
      return [fromGkeNodePool(resource, links, clusters)];
    default:
      return [];
  }
}

export function fromResources(all: readonly Resource[]): Found[] {
  const links = new Links(all);
  const clusters = all.filter(({ type }) => type === 'google_container_cluster');
  return all.flatMap((resource) =>
    translate(resource, links, clusters).map((draft) => {
      const { type, address, isRemote, ignored, uncertainties = [] } = resource;
      // Those blocks have other attributes than a pool's.
      if (type.endsWith('_cluster') || type === 'azapi_resource') draft.ignoreChanges = [];
      for (const uncertainty of uncertainties) draft.unresolved(`how many of it there are (${uncertainty})`);
      const isResized = links.attachedTo(resource).some((other) => other.type !== EXTENSION);
      for (const [kind, danger] of Object.entries(RESIZERS)) if (isResized && draft.address?.[kind]) draft.warn(danger);
      return { draft, block: address, isRemote, ignored };
    }),
  );
}
