import { UNRESOLVED } from '../config/unresolved.ts';
import { canonical } from '../rollout/model/json.ts';
import { type Draft, remark } from './draft.ts';
import { autoScalingGroup, eksNodeGroup, regionPart } from './pools/aws.ts';
import { agentPool, scaleSet } from './pools/azure.ts';
import { gkeCluster, gkeNodePool, instanceGroup } from './pools/google.ts';
import { Settings } from './settings.ts';
import { isFields, itemsOf, knownPartOf, otherKeysText, textOf, Unknown, type Value } from './value.ts';

// The inputs of a module that was not read show that there are pools, and the settings that they spell out. The
// module decides the rest: what each pool is called, where it is, and the settings that are left out.

interface Surroundings {
  readonly label: string;
  /** The module's `source`. A tfvars file has none. */
  readonly source?: string | undefined;
  /** Of the AWS provider. */
  readonly region?: Value | undefined;
}

type Translate = (pool: Settings, place: { label: string }) => Draft | undefined;

const noLinks = (): undefined => undefined;
const KINDS = {
  aws: autoScalingGroup,
  eks: eksNodeGroup,
  azure: (pool, place) => scaleSet(pool, place, noLinks),
  aks: agentPool,
  gcp: (pool, place) => instanceGroup(pool, place, noLinks),
  gke: gkeNodePool,
  autoProvisioning: (pool, place) => gkeCluster(pool, place, [])[0],
} satisfies Record<string, Translate>;
type Kind = keyof typeof KINDS;

/**
 * Settings that say nothing. Translated, they give a kind's default policy and an address that is all placeholders.
 * Auto-provisioning yields no pool unless it is switched on, so that one key is set.
 */
const BLANK = new Settings({ cluster_autoscaling: { enabled: true } });

function draftOf(kind: Kind, pool: Settings, around: Surroundings): Draft[] {
  const label = textOf(pool.raw(['name', 'mig_name', 'vmss_name', 'hostname'])) || around.label;
  const isOff = ['create', 'enabled'].some((key) => String(pool.raw(key)) === 'false');
  if (isOff) return [remark(label, 'left out: its inputs switch it off').draft];
  const [draft, blank] = [KINDS[kind](pool, { label }), KINDS[kind](BLANK, { label })];
  if (!draft?.address || !blank) return draft ? [draft] : [];
  for (const line of draft.report)
    if (/ in the address|^unresolved: (project|location|zone|region|name|cluster)\w* /.test(line))
      draft.report.delete(line);
  if (canonical(draft.policy) === canonical(blank.policy))
    for (const key of Object.keys(draft.policy)) delete draft.policy[key];
  Object.assign(draft, { name: label, address: blank.address, namePrefix: undefined });
  const aws = blank.address?.aws ?? blank.address?.eks;
  const region = pool.raw(['region', 'aws_region']) ?? around.region;
  if (aws) aws.region = regionPart(region, draft);
  // With `use_name_prefix = false`, the `name` in a tfvars file is the group's whole name.
  const isNamed = aws?.autoScalingGroup && around.source === undefined && pool.flag('use_name_prefix') === false;
  if (isNamed && textOf(pool.raw('name'))) aws.autoScalingGroup = label;
  else draft.unresolved(`its address, which the module decides; replace ${UNRESOLVED} there`);
  draft.report.add('known only from the inputs of a module that was not read, whose own defaults may differ');
  return [draft];
}

/** A list of pools, or a map whose keys are their names. */
function membersOf(given: Value | undefined): [string, Settings][] {
  const known = knownPartOf(given ?? null);
  if (isFields(known)) return Object.entries(known).map(([name, pool]) => [name, new Settings(pool)]);
  return known instanceof Unknown ? [] : itemsOf(known).map((pool) => ['', new Settings(pool)]);
}

function fromGroup(kind: Kind | undefined, inputs: Settings, key: string, around: Surroundings): Draft[] {
  const given = inputs.raw(key);
  if (given === undefined) return [];
  if (!kind) return [remark(around.label, `left out: nothing says on which cloud its ${key} are`).draft];
  const drafts = membersOf(given).flatMap(([name, pool]) =>
    draftOf(kind, pool, { ...around, label: name || around.label }),
  );
  if (!(given instanceof Unknown)) return drafts;
  return [
    ...drafts,
    remark(around.label, `unresolved: there may be more in ${key}${otherKeysText(given)} (${given.what})`).draft,
  ];
}

/** AKS and GKE modules both speak of node_pools and upgrade_settings. */
function managedKindOf(all: readonly Settings[], source: string): Kind | undefined {
  const has = (...keys: string[]): boolean =>
    all.some((one) => one.has(keys) || one.block('upgrade_settings').has(keys));
  const isAzure =
    /azure|aks/i.test(source) ||
    has(
      'resource_group_name',
      'vm_size',
      'kubernetes_cluster_id',
      'drain_timeout_in_minutes',
      'node_soak_duration_in_minutes',
    );
  const isGoogle =
    /google|gke/i.test(source) ||
    has('project_id', 'machine_type', 'node_pool_soak_duration', 'batch_soak_duration', 'blue_green_settings');
  if (isAzure === isGoogle) return undefined;
  return isAzure ? 'aks' : 'gke';
}

/** Only by settings whose names belong to one provider. */
function singleKindOf(inputs: Settings): Kind | undefined {
  if (inputs.block('update_config').has(['max_unavailable', 'max_unavailable_percentage'])) return 'eks';
  if (inputs.has(['instance_refresh', 'instance_maintenance_policy'])) return 'aws';
  if (inputs.has(['rolling_upgrade_policy', 'automatic_instance_repair'])) return 'azure';
  const update = inputs.block('update_policy');
  const limits = ['max_surge_fixed', 'max_surge_percent', 'max_unavailable_fixed', 'max_unavailable_percent'];
  if (inputs.has('auto_healing_policies') || update.has(['minimal_action', ...limits])) return 'gcp';
  return undefined;
}

function recognise(inputs: Settings, outer: Surroundings): Draft[] {
  const around = { ...outer, region: inputs.raw(['region', 'aws_region']) ?? outer.region };
  const source = around.source ?? '';
  const single = singleKindOf(inputs);
  const managed = managedKindOf([inputs, ...membersOf(inputs.raw('node_pools')).map(([, pool]) => pool)], source);
  const provisions = inputs.block('cluster_autoscaling').has('auto_provisioning_defaults');
  const drafts = [
    ...fromGroup('eks', inputs, 'eks_managed_node_groups', around),
    ...fromGroup('aws', inputs, 'self_managed_node_groups', around),
    ...['managed_node_groups', 'node_groups'].flatMap((key) =>
      fromGroup(/eks/i.test(source) ? 'eks' : undefined, inputs, key, around),
    ),
    ...fromGroup(managed, inputs, 'node_pools', around),
    ...inputs.blocks('default_node_pool').flatMap((pool) => (managed === 'aks' ? draftOf(managed, pool, around) : [])),
    ...(provisions ? draftOf('autoProvisioning', inputs, around) : []),
  ];
  if (drafts.length > 0) return drafts;
  const kind = single ?? (inputs.has(['upgrade_settings', 'nodepool_config']) ? managed : undefined);
  return kind ? draftOf(kind, inputs, around) : [];
}

const MAX_DEPTH = 5;

/** Pools in a module's inputs or in tfvars, at whatever depth. */
export function fromInputs(value: Value, around: Surroundings, depth = 0): Draft[] {
  if (depth > MAX_DEPTH) return [];
  if (Array.isArray(value)) return value.flatMap((item) => fromInputs(item, around, depth + 1));
  if (!isFields(value)) return [];
  const drafts = recognise(new Settings(value), around);
  if (drafts.length > 0) return drafts;
  return Object.entries(value).flatMap(([label, inner]) => fromInputs(inner, { ...around, label }, depth + 1));
}
