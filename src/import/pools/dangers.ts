import type { Draft } from '../draft.ts';
import type { Settings } from '../settings.ts';
import { fieldsOf, isFields, itemsOf, knownPartOf, textOf } from '../value.ts';

// What else changes a pool's machines, and so may fight a rollout.

const ROLE_KEY = /(k8s\.io\/role\/|node-role\.kubernetes\.io\/|k8s[._-]io[_-]role[_-])(control-plane|master)/i;
const ROLE_WORD = /(^|[-_.])(control[-_]?planes?|masters?|controllers?|etcd)($|[-_.\d])/i;

/** Tags are a map, or on AWS a list of keys and values. */
function tagsOf(pool: Settings): string[][] {
  const given = ['tag', 'tags', 'labels'].flatMap((key) => itemsOf(knownPartOf(pool.raw(key) ?? null)));
  return given.filter(isFields).flatMap((tag) => {
    const key = tag.key ?? tag.Key;
    const pairs = key === undefined ? Object.entries(fieldsOf(tag)) : [[key, tag.value ?? tag.Value]];
    return pairs.map((pair) => pair.map(textOf));
  });
}

export function warnOfControlPlane(pool: Settings, draft: Draft): void {
  const tag = tagsOf(pool).find(
    ([key = '', value = '']) => ROLE_KEY.test(key) || (/role/i.test(key) && ROLE_WORD.test(value)),
  );
  if (!tag && !ROLE_WORD.test(draft.name)) return;
  draft.warn(
    `by its ${tag ? `tag ${tag[0]}` : 'name'}, it seems to be a control plane. noderoll does not manage etcd's membership: leave the pool out, or give it hooks that do`,
  );
}

export const RESIZERS = {
  azure:
    'an autoscale setting resizes it, and may take a surge away. noderoll switches off one that only holds the size; any other stays on, and its scale-in deletes nodes undrained',
  aws: 'a scaling policy or schedule resizes it. Between rollouts, its scale-in deletes nodes undrained',
  gcp: 'an autoscaler resizes it. During a rollout noderoll lets it only scale out; between rollouts, its scale-in deletes nodes undrained',
} as const;

export function warnOfAksChannels(cluster: Settings, draft: Draft): void {
  const profile = cluster.block('auto_upgrade_profile');
  const channels = [
    cluster.raw(['automatic_upgrade_channel', 'automatic_channel_upgrade']) ?? profile.raw('upgrade_channel'),
    cluster.raw(['node_os_upgrade_channel', 'node_os_channel_upgrade']) ?? profile.raw('node_os_upgrade_channel'),
  ]
    .map(textOf)
    .filter((channel) => !/^(none|unmanaged|)$/i.test(channel));
  if (channels.length === 0) return;
  draft.warn(
    `its cluster has an upgrade channel (${channels.join(', ')}), so AKS upgrades it unasked and does not roll it back. Set the channel to none, if noderoll should decide`,
  );
}

export function warnOfGkeUpgrades(pool: Settings, cluster: Settings | undefined, draft: Draft): void {
  const channel = textOf(cluster?.block('release_channel').raw('channel'));
  const hasChannel = !/^(unspecified|)$/i.test(channel);
  if (!hasChannel && String(pool.block('management').raw('auto_upgrade')) !== 'true') return;
  draft.warn(
    `${hasChannel ? `its cluster has a release channel (${channel})` : 'auto-upgrade is on'}, so GKE upgrades it unasked, and may try a reverted version again. A maintenance exclusion holds that off`,
  );
}
