import { IGNORED, REMEDIES, type Sizes } from '../advice.ts';
import { Draft, percent, seconds } from '../draft.ts';
import type { Settings } from '../settings.ts';
import { itemsOf, textOf, type Value } from '../value.ts';
import { warnOfControlPlane } from './dangers.ts';

export interface AwsPlace {
  /** What to call the pool if it gives no name. */
  readonly label: string;
  readonly region?: Value | undefined;
}

/** A region that nobody gives is the AWS SDK's own, for the tool and for us. One that is unknown may be any. */
export function regionPart(region: Value | undefined, draft: Draft): string | undefined {
  if (region !== undefined) return draft.part('the region', region);
  draft.unresolved("the region; without one in the address, the AWS SDK's own is used");
  return undefined;
}

function regionOf(pool: Settings, place: AwsPlace, draft: Draft): string | undefined {
  const ofArn = textOf(pool.raw(['arn', 'AutoScalingGroupARN', 'nodegroupArn'])).split(':')[3];
  const ofZone = /^[a-z-]+-\d+/.exec(textOf(itemsOf(pool.raw('availability_zones'))[0]))?.[0];
  const given = pool.raw('region') ?? place.region;
  return regionPart(ofArn || textOf(given) || ofZone || given, draft);
}

function nameOf(pool: Settings, keys: readonly string[], place: AwsPlace, draft: Draft): string {
  const name = pool.given(keys);
  const prefix = textOf(pool.raw(['name_prefix', 'node_group_name_prefix'])) || undefined;
  draft.name = textOf(name) || prefix || place.label;
  if (name === undefined) draft.namePrefix = prefix;
  return draft.part(name === undefined ? 'its full name, which Terraform generates' : 'its name', name);
}

function checkpointsOf(preferences: Settings, draft: Draft): unknown[] | undefined {
  const shares = itemsOf(preferences.raw('checkpoint_percentages')).map((share) =>
    typeof share === 'object' ? Number.NaN : Number(share),
  );
  const soak = seconds(preferences.number('checkpoint_delay', 3600));
  if (shares.length === 0 || soak === '0s') return undefined;
  if (shares.some(Number.isNaN) || soak === undefined) {
    draft.unresolved('checkpoint_percentages, with their delay');
    return undefined;
  }
  if (!shares.includes(100))
    draft.noEquivalent('a refresh that stops at its last checkpoint; noderoll goes on to 100%');
  return shares.filter((share) => share < 100).map((share) => ({ at: percent(share), soak }));
}

/** The preferences of an instance refresh, over the group's maintenance policy. */
export function readRefresh(preferences: Settings, maintenance: Settings, draft: Draft): void {
  const healthy = (key: string, usual: number): number | undefined => {
    const source = preferences.has(key) || !preferences.known ? preferences : maintenance;
    const value = source.number(key, usual);
    // -1 clears a maintenance policy.
    return value === -1 ? usual : value;
  };
  const [least, most] = [healthy('min_healthy_percentage', 90), healthy('max_healthy_percentage', 100)];
  const rollsBack = preferences.flag('auto_rollback');
  const alarms = itemsOf(preferences.block('alarm_specification').raw('alarms'));
  if (alarms.some((alarm) => !textOf(alarm))) draft.unresolved('alarm_specification.alarms');
  const checks = alarms.filter(textOf).map((alarm) => ({ cloudwatch: { alarm } }));
  draft.set({
    strategy: 'surge',
    // A state file has 0 for a maximum that was never set.
    maxSurge: most === undefined ? undefined : percent(Math.max(0, most - 100)),
    maxUnavailable: least === undefined ? undefined : percent(100 - least),
    checkpoints: checkpointsOf(preferences, draft),
    poolSoak: seconds(preferences.number('bake_time')),
    onFailure: rollsBack === undefined ? undefined : rollsBack ? 'rollback' : 'pause',
    checks: checks.length > 0 ? checks : undefined,
  });
  preferences.reportRest();
}

function tagOf(group: Settings, key: string): string | undefined {
  const tag = group.blocks(['tag', 'tags']).find((candidate) => candidate.raw('key') === key);
  return tag?.text('value');
}

/** They only shape advice, so one that is unknown is not reported. */
function sizesOf(group: Settings): Sizes {
  const count = (key: string): number | undefined => {
    const given = group.raw(key);
    const value = typeof given === 'object' ? Number.NaN : Number(given);
    return Number.isNaN(value) ? undefined : value;
  };
  return { desired: count('desired_capacity') ?? count('min_size'), maximum: count('max_size') };
}

export function autoScalingGroup(given: Settings, place: AwsPlace): Draft {
  const draft = new Draft(place.label);
  const group = given.for(draft);
  const region = regionOf(group, place, draft);
  const [cluster, nodeGroup] = [tagOf(given, 'eks:cluster-name'), tagOf(given, 'eks:nodegroup-name')];
  if (cluster && nodeGroup) {
    draft.name = nodeGroup;
    draft.address = { eks: { cluster, nodeGroup, region } };
    draft.unresolved('its update settings: this group belongs to EKS, so import aws eks describe-nodegroup');
    return draft;
  }
  draft.address = { aws: { autoScalingGroup: nameOf(group, ['AutoScalingGroupName', 'name'], place, draft), region } };
  draft.ignoreChanges = IGNORED.aws;
  draft.sizes = sizesOf(group);
  warnOfControlPlane(given, draft);
  const refresh = group.block('instance_refresh');
  const maintenance = group.block('instance_maintenance_policy');
  if (refresh.present || maintenance.present) readRefresh(refresh.block('preferences'), maintenance, draft);
  if (refresh.present && refresh.known) draft.competes('an instance refresh', REMEDIES.aws);
  if (refresh.word('strategy', 'rolling') !== 'rolling') refresh.noEquivalent(['strategy']);
  refresh.reportRest();
  const lifetime = group.number('max_instance_lifetime');
  if (lifetime) {
    draft.set({ maxNodeAge: seconds(lifetime) });
    draft.remedies.push('remove max_instance_lifetime, which replaces nodes without a drain');
  }
  return draft;
}

export function readUpdateConfig(update: Settings, draft: Draft): void {
  const unset = update.known && !update.has(['max_unavailable', 'max_unavailable_percentage']);
  const maxUnavailable = percent(update.number('max_unavailable_percentage')) || update.number('max_unavailable');
  draft.set({ strategy: 'surge', maxUnavailable: unset ? 1 : maxUnavailable });
  if (update.word('update_strategy', 'default') === 'minimal') draft.set({ maxSurge: 0 });
  update.reportRest();
}

export function eksNodeGroup(given: Settings, place: AwsPlace): Draft {
  const draft = new Draft(place.label);
  const group = given.for(draft);
  const nodeGroup = nameOf(group, ['node_group_name', 'name'], place, draft);
  const cluster = draft.part('the cluster', group.given('cluster_name'));
  draft.address = { eks: { cluster, nodeGroup, region: regionOf(group, place, draft) } };
  draft.ignoreChanges = IGNORED.eks;
  readUpdateConfig(group.block('update_config'), draft);
  if (group.flag('force_update_version')) draft.set({ drain: { onTimeout: 'force' } });
  if (group.block('node_repair_config').flag('enabled'))
    group.noEquivalent(['node_repair_config'], '; EKS keeps repairing');
  return draft;
}
