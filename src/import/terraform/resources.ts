import { NO_REIMAGING } from '../advice.ts';
import type { Draft } from '../draft.ts';
import type { Ambient } from '../inputs.ts';
import { autoScalingGroup, eksNodeGroup } from '../pools/aws.ts';
import { agentPool, aksCluster, idOf, scaleSet } from '../pools/azure.ts';
import { gkeCluster, gkeNodePool, instanceGroup, placeOf } from '../pools/google.ts';
import { type Follow, Settings } from '../settings.ts';
import { type Fields, textOf, Unknown } from '../value.ts';

/** One instance of a resource, from source, a plan or a state. */
export interface Resource {
  readonly type: string;
  readonly name: string;
  /** Such as `module.pools.aws_autoscaling_group.nodes`. */
  readonly address: string;
  readonly values: Fields;
  readonly provider: Settings;
}

const SCALE_SET = /^azurerm_(\w+_)?virtual_machine_scale_set$/;
const EXTENSION = 'azurerm_virtual_machine_scale_set_extension';
const INSTANCE_GROUP = /^google_compute_(region_)?instance_group_manager$/;
const CLUSTERS_AND_POOLS =
  /^(aws_(autoscaling_group|eks_node_group)|azurerm_kubernetes_cluster(_node_pool)?|google_container_(cluster|node_pool))$/;

export function isOfInterest(type: string): boolean {
  return type === EXTENSION || [SCALE_SET, INSTANCE_GROUP, CLUSTERS_AND_POOLS].some((pattern) => pattern.test(type));
}

export function followAmong(resources: readonly Resource[]): Follow {
  return (reference) => {
    if (reference instanceof Unknown) return reference.owner;
    const link = textOf(reference);
    const matches = ({ values: { id, self_link } }: Resource): boolean =>
      link === id || link === self_link || (textOf(id) !== '' && link.endsWith(`/${textOf(id)}`));
    return link ? resources.find(matches)?.values : undefined;
  };
}

export function ambientOf(provider: Settings, label: string, regional = false): Ambient {
  const region = provider.text('region');
  const location = regional ? region : (provider.text('zone') ?? region);
  return { label, region, location, project: provider.text('project'), subscription: provider.text('subscription_id') };
}

function translate({ type, name, values, provider }: Resource, all: readonly Resource[]): Draft[] {
  const settings = new Settings(values);
  const follow = followAmong(all);
  const around = ambientOf(provider, name, type.includes('_region_'));
  if (INSTANCE_GROUP.test(type)) return [instanceGroup(settings, around, follow)];
  if (SCALE_SET.test(type)) {
    const attached = all.filter(
      (other) => other.type === EXTENSION && follow(other.values.virtual_machine_scale_set_id)?.name === values.name,
    );
    const draft = scaleSet(
      settings,
      around,
      follow,
      attached.map((extension) => extension.values),
    );
    const features = provider.block('features').block('virtual_machine_scale_set');
    const reimages = ['roll_instances_when_required', 'reimage_on_manual_upgrade'].some(
      (key) => features.flag(key) !== false,
    );
    if (reimages && /_(linux|windows)_/.test(type)) draft.drop.push(NO_REIMAGING);
    return [draft];
  }
  switch (type) {
    case 'aws_autoscaling_group':
      return [autoScalingGroup(settings, around)];
    case 'aws_eks_node_group': {
      // A cluster's id is its name.
      const name = values.cluster_name instanceof Unknown ? values.cluster_name.owner?.name : undefined;
      return [eksNodeGroup(name ? new Settings({ ...values, cluster_name: name }) : settings, around)];
    }
    case 'azurerm_kubernetes_cluster':
      return aksCluster(settings, around);
    case 'azurerm_kubernetes_cluster_node_pool': {
      const link = values.kubernetes_cluster_id ?? null;
      const cluster = follow(link);
      const clusterId = idOf(new Settings({ id: link }));
      return [
        agentPool(settings, {
          ...around,
          clusterId,
          cluster: cluster?.name ?? link,
          resourceGroup: cluster?.resource_group_name,
        }),
      ];
    }
    case 'google_container_cluster':
      // A state lists every pool under its cluster too. The twin is dropped later, by its address.
      return gkeCluster(settings, around, settings.blocks('node_pool'));
    case 'google_container_node_pool': {
      const cluster =
        follow(values.cluster) ??
        all.find((other) => other.type === 'google_container_cluster' && other.values.name === values.cluster)?.values;
      if (!cluster) return [gkeNodePool(settings, around)];
      return [
        gkeNodePool(new Settings({ ...values, cluster: cluster.name ?? null }), placeOf(new Settings(cluster), around)),
      ];
    }
    default:
      return [];
  }
}

/** A draft, with the Terraform block that it comes from. */
export interface Found {
  readonly draft: Draft;
  readonly block?: string | undefined;
}

export function fromResource(resource: Resource, all: readonly Resource[]): Found[] {
  return translate(resource, all).map((draft) => {
    // A cluster's block has other attributes than a pool's.
    if (resource.type.endsWith('_cluster')) draft.ignoreChanges = [];
    return { draft, block: resource.address };
  });
}
