import { IGNORED, REMEDIES } from '../advice.ts';
import { Draft, percent, seconds } from '../draft.ts';
import { type FollowLink, Settings } from '../settings.ts';
import { itemsOf, textOf, type Value } from '../value.ts';
import { warnOfControlPlane, warnOfGkeUpgrades } from './dangers.ts';

export interface GooglePlace {
  readonly label: string;
  readonly project?: string | undefined;
  /** A region or a zone. */
  readonly location?: string | undefined;
  readonly cluster?: string | undefined;
  /** Where the location is unknown, but is surely a zone. */
  readonly isZonal?: boolean | undefined;
}

const lastOf = (link: string | undefined): string | undefined => link?.split('/').at(-1);

/** A zone's name ends in a letter of its own: europe-west1-b lies in the region europe-west1. */
const isInOneZone = ({ isZonal, location = '' }: GooglePlace): boolean => isZonal || /-[a-z]$/.test(location);

/** The place as a resource's link or ID gives it, else as its own keys do, else as it was. */
export function placeOf(resource: Settings, place: GooglePlace): GooglePlace {
  const link = ['self_link', 'id', 'cluster']
    .map((key) => textOf(resource.raw(key)))
    .find((text) => /projects\//.test(text));
  const after = (words: string): string | undefined => new RegExp(`(?:^|/)(?:${words})/([^/]+)`).exec(link ?? '')?.[1];
  const own = (keys: readonly string[], inherited: string | undefined) => lastOf(resource.text(keys, inherited));
  return {
    label: place.label,
    isZonal: place.isZonal,
    project: after('projects') ?? own(['project', 'project_id'], place.project),
    location: after('locations|zones|regions') ?? own(['location', 'zone', 'region'], place.location),
    cluster: after('clusters') ?? own(['cluster_name', 'cluster'], place.cluster),
  };
}

export function clusterPath(draft: Draft, { project, location, cluster }: GooglePlace): string {
  const where = `projects/${draft.part('the project', project)}/locations/${draft.part('the location', location)}`;
  return `${where}/clusters/${draft.part('the cluster', cluster)}`;
}

export function groupPath(draft: Draft, place: GooglePlace, name: Value | undefined): string {
  const { project, location } = place;
  const scope = `${isInOneZone(place) ? 'zones' : 'regions'}/${draft.part('the region or zone', location)}`;
  return `projects/${draft.part('the project', project)}/${scope}/instanceGroupManagers/${draft.part('its name', name)}`;
}

/** A plan or a state has 0 for the one of two keys that is not used. So beside an unresolved value, 0 says nothing. */
function shareOrCount(source: Settings, shareKey: string, countKey: string, toPercent: number, draft: Draft) {
  const [share, count] = [source.number(shareKey), source.number(countKey)];
  if (share && count) draft.noEquivalent(`${countKey} beside ${shareKey}; the percentage is taken`);
  if (share) return percent(share * toPercent);
  const unresolved = (share === undefined && source.has(shareKey)) || (count === undefined && source.has(countKey));
  return count || (unresolved ? undefined : (count ?? share));
}

/** Terraform's `max_surge_fixed` or the API's `maxSurge.fixed`. */
function limitOf(update: Settings, key: string, usual: number | undefined, draft: Draft) {
  const nested = update.block(key);
  const [source, prefix] = nested.present ? [nested, ''] : [update, `${key}_`];
  if (source.has([`${prefix}fixed`, `${prefix}percent`]) || !source.known) {
    return shareOrCount(source, `${prefix}percent`, `${prefix}fixed`, 1, draft);
  }
  if (usual === undefined) draft.unresolved(`${key}, which is the number of the group's zones unless it is set`);
  return usual;
}

function readHealthCheck(check: Settings, draft: Draft): void {
  const http = check.has('http_health_check') ? check.block('http_health_check') : check;
  const other = ['tcp', 'ssl', 'https', 'http2', 'grpc'].find((kind) => check.has(`${kind}_health_check`));
  const protocol = other ?? check.word('type', 'http');
  if (protocol === undefined) return;
  if (protocol !== 'http') {
    draft.noEquivalent(`a health check by ${protocol}; noderoll asks by HTTP, on port 10256`);
    return;
  }
  http.noEquivalent(['port_name', 'host', 'response']);
  const health = {
    port: http.number('port', http.has('port_name') ? undefined : 80),
    path: http.text('request_path', '/'),
    interval: seconds(check.number('check_interval_sec', 5)),
    timeout: seconds(check.number('timeout_sec', 5)),
    healthyAfter: check.number('healthy_threshold', 2),
    unhealthyAfter: check.number('unhealthy_threshold', 2),
  };
  draft.set({ health });
}

function readHealing(group: Settings, follow: FollowLink, draft: Draft): void {
  // A module takes the check itself where a resource takes a link to it.
  const healing = group.block(['auto_healing_policies', 'health_check']);
  const linked = healing.has('health_check');
  if (!healing.known || !(linked || healing.has(['type', 'port']))) return;
  const check = linked ? follow(healing.raw('health_check')) : healing.value;
  if (check) readHealthCheck(new Settings(check, draft, 'health_check'), draft);
  else draft.unresolved('the health_check (healthCheck) of its autohealing, which is not in the file');
  draft.set({ repair: {} });
  if (healing.has('initial_delay_sec')) {
    draft.report.add(
      'no exact equivalent: initial_delay_sec (initialDelaySec), which counts from boot; repair.gracePeriod counts from the first failed probe',
    );
  }
  draft.remedies.push('remove auto_healing_policies, if noderoll should drain a node before it is repaired');
}

export function instanceGroup(given: Settings, around: GooglePlace, follow: FollowLink): Draft {
  const draft = new Draft(around.label);
  const group = given.for(draft);
  const place = placeOf(group, around);
  const name = group.given('name');
  draft.name = textOf(name) || place.label;
  draft.address = { gcp: { instanceGroup: groupPath(draft, place, name) } };
  draft.ignoreChanges = IGNORED.gcp;
  warnOfControlPlane(given, draft);
  const update = group.block('update_policy');
  if (update.present) {
    const zones = itemsOf(group.raw('distribution_policy_zones') ?? group.block('distribution_policy').raw('zones'));
    const usual = isInOneZone(place) ? 1 : (zones.every(textOf) && zones.length) || undefined;
    draft.set({
      strategy: 'surge',
      maxSurge: limitOf(update, 'max_surge', usual, draft),
      maxUnavailable: limitOf(update, 'max_unavailable', usual, draft),
    });
    if (update.word('type') === 'proactive') draft.competes('PROACTIVE updates', REMEDIES.gcp);
    if (update.word('minimal_action', 'replace') !== 'replace') update.noEquivalent(['minimal_action']);
    if (update.word('replacement_method', 'substitute') !== 'substitute') update.noEquivalent(['replacement_method']);
    update.reportRest();
  }
  if (group.blocks(['version', 'versions']).length > 1) draft.noEquivalent('a second version; see checkpoints');
  readHealing(group, follow, draft);
  return draft;
}

function readBlueGreen(upgrade: Settings, draft: Draft): void {
  // Modules flatten these blocks.
  const inner = (outer: Settings, keys: readonly string[]): Settings => (outer.has(keys) ? outer.block(keys) : outer);
  const settings = inner(upgrade, ['blue_green_settings', 'blue_green']);
  const batches = inner(settings, ['standard_rollout_policy']);
  const sized = batches.has(['batch_percentage', 'batch_node_count']) || !batches.known;
  draft.set({
    strategy: 'blue-green',
    batchSize: sized ? shareOrCount(batches, 'batch_percentage', 'batch_node_count', 100, draft) : 1,
    batchSoak: batches.duration('batch_soak_duration', '0s'),
    poolSoak: settings.duration('node_pool_soak_duration', '3600s'),
  });
  for (const block of new Set([settings, batches])) if (block !== upgrade) block.reportRest();
}

/** Gives false for a strategy that we do not have. Google's API leaves out a limit that is zero. */
function readUpgrade(owner: Settings, draft: Draft, fromApi: boolean): boolean {
  const nested = owner.has('upgrade_settings');
  const upgrade = nested ? owner.block('upgrade_settings') : owner;
  // GKE gives a pool whose machines are queued for, or last a few days, a strategy of its own.
  const isShortLived =
    owner.block('queued_provisioning').flag('enabled') || owner.block(['node_config', 'config']).flag('flex_start');
  const usual = upgrade.has('blue_green') ? 'BLUE_GREEN' : isShortLived ? 'SHORT_LIVED' : 'SURGE';
  const strategy = upgrade.text('strategy', usual)?.toUpperCase();
  const surge = upgrade.has('surge') ? upgrade.block('surge') : upgrade;
  const [most, away] = [
    ['max_surge', 'max'],
    ['max_unavailable', 'unavailable'],
  ] as const;
  const saysOne = surge.has([...most, ...away]);
  // GKE keeps the settings of the strategy that is not in use. Reading them keeps them out of `reportRest`.
  upgrade.raw('blue_green_settings');
  if (strategy === 'BLUE_GREEN') readBlueGreen(upgrade, draft);
  else if (strategy === 'SURGE' || strategy === 'NODE_POOL_UPDATE_STRATEGY_UNSPECIFIED') {
    const maxSurge = surge.number(most, fromApi && saysOne ? 0 : 1);
    draft.set({ strategy: 'surge', maxSurge, maxUnavailable: surge.number(away, 0) });
  } else if (strategy !== undefined) {
    draft.noEquivalent(`the strategy ${strategy}; the pool is left out`);
    return false;
  }
  if (nested && strategy !== undefined) upgrade.reportRest();
  return true;
}

export function gkeNodePool(given: Settings, around: GooglePlace, fromApi = false, cluster?: Settings): Draft {
  const draft = new Draft(around.label);
  const pool = given.for(draft);
  const name = pool.given('name');
  const prefix = textOf(pool.raw('name_prefix')) || undefined;
  draft.name = textOf(name) || prefix || around.label;
  if (name === undefined) draft.namePrefix = prefix;
  if (!readUpgrade(pool.has('nodepool_config') ? pool.block('nodepool_config') : pool, draft, fromApi)) return draft;
  const nodePool = `${clusterPath(draft, placeOf(pool, around))}/nodePools/${draft.part('its name', name)}`;
  draft.address = { gke: { nodePool } };
  draft.ignoreChanges = IGNORED.gke;
  warnOfGkeUpgrades(given, cluster, draft);
  return draft;
}

function autoProvisioning(given: Settings, place: GooglePlace, fromApi: boolean): Draft[] {
  const draft = new Draft(place.cluster ?? place.label);
  const scaling = given.for(draft).block(['cluster_autoscaling', 'autoscaling']);
  const keys = ['auto_provisioning_defaults', 'autoprovisioning_node_pool_defaults'];
  const implied = !fromApi && scaling.has([...keys, 'cpu_limits']);
  const isOn = scaling.flag(['enabled', 'enable_node_autoprovisioning'], implied);
  if (isOn === false) return [];
  if (isOn && readUpgrade(scaling.has(keys) ? scaling.block(keys) : scaling, draft, fromApi)) {
    draft.address = { gke: { autoProvisioning: clusterPath(draft, place) } };
  }
  return [draft];
}

/** The pools that a cluster's own definition holds, and one entry for all that it provisions by itself. */
export function gkeCluster(
  cluster: Settings,
  around: GooglePlace,
  pools: readonly Settings[],
  fromApi = false,
): Draft[] {
  const unsettled = new Draft(around.label);
  if (cluster.flag('enable_autopilot') || cluster.block('autopilot').flag('enabled')) {
    unsettled.noEquivalent('an Autopilot cluster, whose nodes only Google may replace; it is left out');
    return [unsettled];
  }
  const found = placeOf(cluster.for(unsettled), around);
  const place = { ...found, cluster: found.cluster ?? cluster.for(unsettled).text('name') };
  const declared = pools.filter((pool) => !pool.block('autoscaling').flag('autoprovisioned'));
  const drafts = [
    ...declared.map((pool) => gkeNodePool(pool, place, fromApi, cluster)),
    ...autoProvisioning(cluster, place, fromApi),
  ];
  for (const draft of drafts.filter(({ address }) => address))
    for (const line of unsettled.report) draft.report.add(line);
  return drafts;
}
