import type { Manager } from './manager.ts';
import { nameOf, partOf } from './paths.ts';
import { metadataOf, type Properties } from './properties.ts';

/** The path of the GKE node pool that made this template, with capitals for what it does not tell. */
export function gkeOwnerOf(group: string, properties: Properties): string | undefined {
  const { labels = {} } = properties;
  const labelled = /cloud\.google\.com\/gke-nodepool=([^,\s]+)/.exec(metadataOf(properties, 'kube-labels') ?? '')?.[1];
  const pool = labels['goog-k8s-node-pool-name'] ?? labelled;
  if (pool === undefined && !('goog-gke-node' in labels)) return undefined;
  const location = labels['goog-k8s-cluster-location'] ?? metadataOf(properties, 'cluster-location') ?? 'LOCATION';
  const cluster = labels['goog-k8s-cluster-name'] ?? metadataOf(properties, 'cluster-name') ?? 'CLUSTER';
  return `projects/${partOf(group, 'projects')}/locations/${location}/clusters/${cluster}/nodePools/${pool ?? 'POOL'}`;
}

/** The words that make gcloud mean this group. */
function gcloudArguments({ selfLink }: Manager): string {
  const zone = partOf(selfLink, 'zones');
  const place = zone ? `--zone ${zone}` : `--region ${partOf(selfLink, 'regions')}`;
  return `${nameOf(selfLink)} ${place} --project ${partOf(selfLink, 'projects')}`;
}

/** Why this group is not ours to roll, in either mode. */
export function ownerConflict(manager: Manager, properties: Properties): string | undefined {
  const subject = `Instance group ${nameOf(manager.selfLink)}`;
  const owner = gkeOwnerOf(manager.selfLink, properties);
  if (owner) return `${subject} belongs to GKE, which must replace its nodes. Use instead: gke: {nodePool: ${owner}}`;
  if (manager.versions.length < 2) return undefined;
  return `${subject} has two versions, so someone is trying a canary in it. Give it one version; checkpoints make a canary of any rollout.`;
}

/** Why we must not delete this group's machines ourselves. */
export function rollerConflict(manager: Manager): string | undefined {
  const subject = `Instance group ${nameOf(manager.selfLink)}`;
  if (manager.status.stateful?.hasStatefulConfig) {
    return `${subject} is stateful: a new node would not get the disks, address or metadata of the one that it replaces. Set mode: supervise with maxSurge: 0, and Google recreates each in place.`;
  }
  if (manager.updatePolicy.type !== 'PROACTIVE') return undefined;
  return `${subject} has the update policy PROACTIVE, so Google replaces its nodes by itself. Set mode: supervise, or run: gcloud compute instance-groups managed update ${gcloudArguments(manager)} --update-policy-type opportunistic`;
}
