import type { Draft } from './draft.ts';
import { autoScalingGroup, eksNodeGroup } from './pools/aws.ts';
import { agentPool, aksCluster, scaleSet } from './pools/azure.ts';
import { gkeCluster, gkeNodePool, instanceGroup } from './pools/google.ts';
import { type FollowLink, Settings } from './settings.ts';
import { fieldsOf, isFields, itemsOf, textOf, type Value } from './value.ts';

const GROUP_FIELDS = [
  'AutoScalingGroupARN',
  'MinSize',
  'InstanceMaintenancePolicy',
  'Preferences',
  'InstanceRefreshId',
];
const LISTS = ['AutoScalingGroups', 'nodegroup', 'items', 'value', 'clusters'];

/** A refresh as the group that it belongs to. */
function groupOfRefresh(refresh: Settings): Settings {
  const instance_refresh = { preferences: refresh.raw('Preferences') ?? {} };
  return new Settings({ name: refresh.raw('AutoScalingGroupName') ?? null, instance_refresh });
}

function fromObject(object: Settings, label: string, follow: FollowLink): Draft[] {
  const place = { label };
  // A resource's type or link says what it is. Output that was cut down is known only by fields that no other API has together.
  const hasBoth = (one: string, others: string[]): boolean => object.has(one) && object.has(others);
  const kind = `${textOf(object.raw(['type', 'kind']))} ${textOf(object.raw('self_link'))}`.trim();
  if (object.has('InstanceRefreshes'))
    return object
      .blocks('InstanceRefreshes')
      .slice(0, 1)
      .flatMap((newest) => fromObject(newest, label, follow));
  if (hasBoth('AutoScalingGroupName', GROUP_FIELDS)) {
    return [
      autoScalingGroup(object.has(['Preferences', 'InstanceRefreshId']) ? groupOfRefresh(object) : object, place),
    ];
  }
  if (hasBoth('nodegroupName', ['nodegroupArn', 'clusterName'])) return [eksNodeGroup(object, place)];
  if (/\/virtualMachineScaleSets$/i.test(kind) || object.has('virtualMachineProfile'))
    return [scaleSet(object, place, follow)];
  if (object.has('agentPoolProfiles')) return aksCluster(object, place);
  if (/\/agentPools$/i.test(kind) || hasBoth('vmSize', ['upgradeSettings', 'orchestratorVersion']))
    return [agentPool(object, place)];
  if (/instanceGroupManager/i.test(kind) || hasBoth('baseInstanceName', ['updatePolicy', 'instanceGroup']))
    return [instanceGroup(object, place, follow)];
  if (/\/nodePools\//.test(kind) || hasBoth('upgradeSettings', ['instanceGroupUrls', 'initialNodeCount']))
    return [gkeNodePool(object, place, true)];
  if (/googleapis.*\/clusters\/[^/]+$/.test(kind) || object.has('currentMasterVersion'))
    return gkeCluster(object, place, object.blocks('nodePools'), true);
  const inner = object.raw([...LISTS, 'nodePools']);
  return itemsOf(inner).flatMap((item) => fromObject(new Settings(item), label, follow));
}

/** What the describe, show and list commands of `aws`, `az` and `gcloud` print. */
export function fromDescribed(documents: readonly Value[], label: string): Draft[] {
  const objects = documents.flatMap(itemsOf).filter(isFields);
  const follow: FollowLink = (link) =>
    objects.find((object) => link !== undefined && fieldsOf(object).selfLink === link);
  return objects.flatMap((object) => fromObject(new Settings(object), label, follow));
}
