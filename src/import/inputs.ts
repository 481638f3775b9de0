import type { Draft } from './draft.ts';
import { autoScalingGroup, eksNodeGroup } from './pools/aws.ts';
import { agentPool, scaleSet } from './pools/azure.ts';
import { gkeCluster, gkeNodePool, instanceGroup } from './pools/google.ts';
import { type Follow, Settings } from './settings.ts';
import { fieldsOf, isFields, itemsOf, textOf, type Value } from './value.ts';

/** What the providers' own blocks and the enclosing inputs say. */
export interface Ambient {
  readonly label: string;
  /** A module's `source`. */
  readonly source?: string | undefined;
  readonly region?: string | undefined;
  readonly project?: string | undefined;
  readonly location?: string | undefined;
  readonly cluster?: string | undefined;
  readonly subscription?: string | undefined;
  readonly resourceGroup?: Value | undefined;
}

const MAX_DEPTH = 5;
const AZURE_KEYS = ['resource_group_name', 'resource_group', 'vm_size', 'kubernetes_cluster_id', 'agents_size'];

/** A list of pools, or a map whose keys are their names, each over the module's defaults. */
function members(value: Value | undefined, defaults?: Value): Settings[] {
  const named = isFields(value)
    ? Object.entries(value).map(([name, pool]) => (isFields(pool) ? { name, ...pool } : pool))
    : itemsOf(value);
  return named.map((pool) => new Settings(isFields(pool) ? { ...fieldsOf(defaults), ...pool } : pool));
}

function isAzure(inputs: Settings, pools: readonly Settings[], { source = '', resourceGroup }: Ambient): boolean {
  if (/google|gke/i.test(source)) return false;
  const speaksAzure = (pool: Settings): boolean => {
    const upgrade = pool.block('upgrade_settings');
    const minutes = upgrade.has(['drain_timeout_in_minutes', 'node_soak_duration_in_minutes']);
    return pool.has(AZURE_KEYS) || minutes || textOf(upgrade.raw('max_surge')).endsWith('%');
  };
  return /azure|aks/i.test(source) || resourceGroup !== undefined || [inputs, ...pools].some(speaksAzure);
}

function eksModule(inputs: Settings, around: Ambient): Draft[] {
  const official = /terraform-aws-modules\/(terraform-aws-)?eks/.test(around.source ?? '');
  const place = { ...around, cluster: around.cluster ?? inputs.text('name'), prefixed: official };
  const managed = members(
    inputs.raw(['eks_managed_node_groups', 'managed_node_groups', 'node_groups']),
    inputs.raw('eks_managed_node_group_defaults'),
  );
  const own = members(inputs.raw('self_managed_node_groups'), inputs.raw('self_managed_node_group_defaults'));
  return [
    ...managed.map((group) => eksNodeGroup(group, place, official ? '33%' : undefined)),
    ...own.map((group) => autoScalingGroup(group, place)),
  ];
}

function aksModule(inputs: Settings, pools: readonly Settings[], around: Ambient): Draft[] {
  const place = { ...around, cluster: inputs.raw(['cluster_name', 'name']) ?? around.cluster };
  const prefixed = Object.entries(fieldsOf(inputs.value)).filter(([key]) =>
    /^agents_pool_(max_surge|drain_|node_soak)/.test(key),
  );
  const upgrade_settings = Object.fromEntries(
    prefixed.map(([key, value]) => [key.slice('agents_pool_'.length), value]),
  );
  const system =
    prefixed.length > 0 ? [new Settings({ name: inputs.raw('agents_pool_name') ?? null, upgrade_settings })] : [];
  return [...system, ...inputs.blocks('default_node_pool'), ...pools].map((pool) => agentPool(pool, place));
}

function recognise(inputs: Settings, around: Ambient, follow: Follow): Draft[] {
  const { source = '' } = around;
  if (inputs.has(['eks_managed_node_groups', 'managed_node_groups', 'self_managed_node_groups', 'node_groups'])) {
    return eksModule(inputs, around);
  }
  const prefixed = /terraform-aws-modules\//.test(source);
  if (inputs.has('update_config') || /eks-managed-node-group/.test(source)) {
    return [eksNodeGroup(inputs, { ...around, prefixed }, prefixed ? '33%' : undefined)];
  }
  if (
    inputs.has(['instance_refresh', 'instance_maintenance_policy']) ||
    /autoscaling\/aws|aws-autoscaling/.test(source)
  ) {
    return [autoScalingGroup(inputs, { ...around, prefixed })];
  }
  if (inputs.has(['rolling_upgrade_policy', 'automatic_instance_repair', 'upgrade_policy', 'upgrade_mode'])) {
    // EKS clusters have an upgrade_policy too.
    if (!inputs.block('upgrade_policy').has('support_type')) return [scaleSet(inputs, around, follow)];
  }
  if (inputs.has(['update_policy', 'auto_healing_policies']) || /modules\/(compute-)?mig/.test(source)) {
    return [instanceGroup(inputs, around, follow)];
  }
  const pools = members(inputs.raw(['node_pools', 'additional_node_pools']));
  const azure = isAzure(inputs, pools, around);
  if (pools.length > 0 || inputs.has(['cluster_autoscaling', 'default_node_pool', 'agents_pool_max_surge'])) {
    if (azure) return aksModule(inputs, pools, around);
    // The Kubernetes Engine module takes its first zone for a cluster that is not regional.
    const zone = inputs.flag('regional') === false ? itemsOf(inputs.raw('zones'))[0] : undefined;
    return gkeCluster(zone ? new Settings({ ...fieldsOf(inputs.value), location: zone }) : inputs, around, pools);
  }
  if (!inputs.has(['upgrade_settings', 'nodepool_config'])) return [];
  return [azure ? agentPool(inputs, around) : gkeNodePool(inputs, around)];
}

/** Pools in a module's inputs or in tfvars, known by the names of their settings, at whatever depth. */
export function fromInputs(value: Value, outer: Ambient, follow: Follow, depth = 0): Draft[] {
  if (depth > MAX_DEPTH) return [];
  if (Array.isArray(value)) return value.flatMap((item) => fromInputs(item, outer, follow, depth + 1));
  if (!isFields(value)) return [];
  const inputs = new Settings(value);
  const around: Ambient = {
    ...outer,
    region: inputs.text(['region', 'aws_region'], outer.region),
    project: inputs.text(['project_id', 'project'], outer.project),
    location: inputs.text(['location', 'zone', 'region'], outer.location),
    cluster: inputs.text('cluster_name', outer.cluster),
    subscription: inputs.text('subscription_id', outer.subscription),
    resourceGroup: inputs.raw(['resource_group_name', 'resource_group']) ?? outer.resourceGroup,
  };
  const drafts = recognise(inputs, around, follow);
  if (drafts.length > 0) return drafts;
  return Object.entries(value).flatMap(([label, inner]) =>
    fromInputs(inner, { ...around, label, source: undefined }, follow, depth + 1),
  );
}
