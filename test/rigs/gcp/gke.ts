import { ApiError, notFound } from './front.ts';
import { lastOf, linkTo } from './managed-group.ts';

const BEAT_MS = 5000;
const ABORT_MS = 20_000;
const msOf = (duration = '0s') => Number.parseFloat(duration) * 1000;
const invalid = (message) => new ApiError(400, 'INVALID_ARGUMENT', message);

/** As GKE stores them: it leaves out what is zero, unless it is one of a choice. */
function stored(settings) {
  const { strategy = 'SURGE', maxSurge, maxUnavailable, blueGreenSettings } = settings;
  const { batchNodeCount, batchPercentage } = blueGreenSettings?.standardRolloutPolicy ?? {};
  if (strategy === 'SURGE' && !maxSurge && !maxUnavailable) throw invalid('maxSurge and maxUnavailable are both 0.');
  if (batchNodeCount !== undefined && batchPercentage !== undefined) throw invalid('Two sizes of a batch.');
  if (batchPercentage <= 0 || batchPercentage > 1) throw invalid('batchPercentage must be in (0.0, 1.0].');
  return { strategy, maxSurge: maxSurge || undefined, maxUnavailable: maxUnavailable || undefined, blueGreenSettings };
}

/** A node pool and its upgrades. Any node that boots is good enough for GKE. */
class NodePool {
  etag = 1;
  #sets = 0;

  constructor(cluster, { name, perZone = 1, version, imageType = 'COS_CONTAINERD', upgradeSettings, autoprovisioned }) {
    Object.assign(this, { cluster, name, version, imageType, autoprovisioned, compute: cluster.compute });
    this.path = `${cluster.path}/nodePools/${name}`;
    this.upgradeSettings = stored(upgradeSettings ?? { maxSurge: 1 });
    this.groups = this.#makeGroups(this.#template(version, imageType), perZone);
  }

  all = () => [...this.groups, ...(this.green ?? [])];
  /** The versions that the live nodes run. */
  versions = () => this.all().flatMap((group) => group.images().map((image) => this.cluster.versionOf.get(image)));

  #template(version, imageType) {
    const { compute, cluster } = this;
    const system = imageType.split('_')[0].toLowerCase();
    const image = `gke-${version.replaceAll('.', '')}-${system}`;
    cluster.versionOf.set(image, version);
    const tar = `https://storage.googleapis.com/gke-release/kubernetes/release/v${version}/kubernetes-server-linux-amd64.tar.gz`;
    const items = [
      { key: 'kube-env', value: `CLUSTER_NAME: ${cluster.name}\nSERVER_BINARY_TAR_URL: ${tar}\n` },
      {
        key: 'kube-labels',
        value: `cloud.google.com/gke-nodepool=${this.name},cloud.google.com/gke-os-distribution=${system}`,
      },
      { key: 'cluster-name', value: cluster.name },
      { key: 'cluster-location', value: cluster.location },
    ];
    const name = `gke-${cluster.name}-${this.name}-${compute.nextNumber()}`;
    return compute.addTemplate(name, compute.addImage(image, cluster.defects[version]), { metadata: { items } });
  }

  #makeGroups(template, size) {
    const { compute, cluster } = this;
    this.#sets += 1;
    return cluster.zones.map((zone) => {
      const name = `gke-${cluster.name}-${this.name}-${this.#sets}${zone.at(-1)}-grp`;
      const path = `projects/${compute.project}/zones/${zone}/instanceGroupManagers/${name}`;
      const group = compute.addGroup({ path, template, size, zones: [zone], bootMs: cluster.bootMs });
      return Object.assign(group, { driven: true });
    });
  }

  #discard(groups) {
    for (const { path } of groups) this.compute.groups.delete(path);
  }

  *#sleep(ms) {
    for (const end = this.compute.timeline.now + ms; this.compute.timeline.now < end && !this.completed; ) yield;
  }

  *#surge(template) {
    const { maxSurge = 0, maxUnavailable = 0 } = this.upgradeSettings;
    for (const group of this.groups) {
      group.setTemplate(template);
      while (!group.roll(maxSurge, maxUnavailable)) yield;
    }
  }

  *#blueGreen(template) {
    const { standardRolloutPolicy = {}, nodePoolSoakDuration = '3600s' } = this.upgradeSettings.blueGreenSettings ?? {};
    const { batchNodeCount, batchPercentage, batchSoakDuration } = standardRolloutPolicy;
    const size = this.groups.reduce((sum, group) => sum + group.size, 0);
    this.phase = 'CREATING_GREEN_POOL';
    this.green ??= this.#makeGroups(template, 0);
    for (const [index, group] of this.green.entries()) group.sim.resize(this.groups[index].size);
    while (this.green.some(({ sim }) => sim.live().some(({ booted }) => !booted))) yield;
    this.phase = 'CORDONING_BLUE_POOL';
    yield;
    this.phase = 'DRAINING_BLUE_POOL';
    const batch = batchPercentage ? Math.max(1, Math.floor(batchPercentage * size)) : (batchNodeCount ?? 1);
    for (let drained = 0; batch > 0 && drained < size; drained += batch)
      yield* this.#sleep(msOf(batchSoakDuration) + 1);
    this.phase = 'NODE_POOL_SOAKING';
    yield* this.#sleep(msOf(nodePoolSoakDuration));
    this.phase = 'DELETING_BLUE_POOL';
    for (const { sim } of this.groups) sim.resize(0);
    while (this.groups.some(({ sim }) => sim.machines.size > 0)) yield;
    this.#discard(this.groups);
    Object.assign(this, { groups: this.green, green: undefined, phase: undefined });
  }

  #become(build) {
    Object.assign(this, build);
    this.etag += 1;
  }

  /** Also what auto-upgrade does. Gives the operation. */
  upgrade(version, imageType = this.imageType) {
    const pool = this;
    function* work() {
      const template = pool.#template(version, imageType);
      const before = { version: pool.version, imageType: pool.imageType };
      pool.unfinished ??= { before, template: pool.groups[0].fields.versions[0].instanceTemplate };
      pool.completed = false;
      if (pool.cluster.versionChanges === 'early') pool.#become({ version, imageType });
      yield* pool.upgradeSettings.strategy === 'BLUE_GREEN' ? pool.#blueGreen(template) : pool.#surge(template);
      pool.#become({ version, imageType, unfinished: undefined });
    }
    return this.cluster.operate('UPGRADE_NODES', this, work);
  }

  rollback() {
    if (this.upgradeSettings.blueGreenSettings?.autoscaledRolloutPolicy)
      throw invalid('An autoscaled blue-green upgrade cannot be rolled back.');
    const pool = this;
    function* work() {
      if (!pool.unfinished) return;
      if (pool.green) {
        pool.phase = 'ROLLBACK_STARTED';
        yield;
        for (const { sim } of pool.green) sim.resize(0);
        while (pool.green.some(({ sim }) => sim.machines.size > 0)) yield;
        pool.#discard(pool.green);
      } else yield* pool.#surge(pool.unfinished.template.replace(linkTo(''), ''));
      pool.#become({ ...pool.unfinished.before, unfinished: undefined, green: undefined, phase: undefined });
    }
    return this.cluster.operate('UPGRADE_NODES', this, work);
  }

  update({ etag, nodeVersion, imageType, upgradeSettings }) {
    if (etag !== undefined && etag !== `e${this.etag}`) throw new ApiError(409, 'ABORTED', 'The etag is stale.');
    if (nodeVersion?.localeCompare(this.cluster.version, 'en', { numeric: true }) > 0)
      throw invalid(`Node version "${nodeVersion}" must not be greater than the master's "${this.cluster.version}".`);
    const settings = upgradeSettings ? stored(upgradeSettings) : this.upgradeSettings;
    this.cluster.checkIdle();
    this.#become({ upgradeSettings: settings });
    return nodeVersion ? this.upgrade(nodeVersion, imageType) : this.cluster.operate('UPGRADE_NODES', this);
  }

  describe() {
    const urls = (groups = []) => groups.map(({ path }) => linkTo(path));
    const blueGreenInfo = {
      phase: this.phase,
      blueInstanceGroupUrls: urls(this.groups),
      greenInstanceGroupUrls: urls(this.green),
    };
    return {
      name: this.name,
      etag: `e${this.etag}`,
      status: this.cluster.running()?.owner === this ? 'RECONCILING' : 'RUNNING',
      version: this.version,
      config: { imageType: this.imageType, machineType: 'e2-small' },
      instanceGroupUrls: urls(this.all()),
      autoscaling: this.autoprovisioned && { enabled: true, autoprovisioned: true },
      upgradeSettings: this.upgradeSettings,
      updateInfo: this.phase && { blueGreenInfo },
    };
  }
}

/** It runs one operation at a time. */
export class Cluster {
  pools = new Map();
  operations = [];
  versionOf = new Map();
  /** The simulator's defect of each version's image. */
  defects = {};
  /** When in an upgrade a node pool's `version` changes, which Google does not document: `early` or `late`. */
  versionChanges = 'late';
  /** Whether a cancelled operation ends with no `error`, which Google does not document either. */
  cancelsSilently = false;
  fields = {};

  constructor(compute, { name, location, ...options }) {
    Object.assign(this, { compute, name, location, ...options });
    this.path = `projects/${compute.project}/locations/${location}/clusters/${name}`;
  }

  /** An auto-provisioned pool takes the cluster's defaults. */
  addPool(options) {
    const inherited = options.autoprovisioned && this.autoscaling.autoprovisioningNodePoolDefaults?.upgradeSettings;
    const pool = new NodePool(this, { version: this.version, upgradeSettings: inherited, ...options });
    this.pools.set(pool.name, pool);
    return pool;
  }

  deletePool(name) {
    for (const { path } of this.pools.get(name).all()) this.compute.groups.delete(path);
    this.pools.delete(name);
  }

  running = () => this.operations.find(({ fields }) => fields.status !== 'DONE');

  checkIdle() {
    const other = this.running();
    if (other) throw new ApiError(400, '', `Cluster is running incompatible operation ${other.fields.name}.`);
  }

  operate(operationType, owner, work = () => [0, 0].values()) {
    this.checkIdle();
    const { timeline } = this.compute;
    const fields = {
      name: `operation-${this.compute.nextNumber()}`,
      operationType,
      status: 'RUNNING',
      startTime: new Date(timeline.now).toISOString(),
      targetLink: `https://container.googleapis.com/v1/${owner.path.replace(/^projects\/[^/]+/, 'projects/123456789')}`,
    };
    this.operations.push({ fields, owner });
    const steps = work();
    const beat = () => {
      if (fields.status !== 'RUNNING') return;
      if (steps.next().done) fields.status = 'DONE';
      else timeline.after(Math.min(BEAT_MS, this.bootMs), beat);
    };
    beat();
    return fields;
  }

  cancel({ fields, owner }) {
    if (fields.status !== 'RUNNING' || owner.phase === 'DELETING_BLUE_POOL')
      throw invalid('It cannot be cancelled now.');
    fields.status = 'ABORTING';
    this.compute.timeline.after(Math.min(ABORT_MS, this.bootMs), () => {
      for (const group of owner.groups) group.dropExtra();
      const error = this.cancelsSilently ? undefined : { code: 10, message: 'Operation was aborted.' };
      Object.assign(fields, { status: 'DONE', error });
    });
    return {};
  }

  /** The block is replaced whole. */
  update({ desiredClusterAutoscaling }) {
    this.checkIdle();
    const defaults = desiredClusterAutoscaling.autoprovisioningNodePoolDefaults;
    const autoprovisioningNodePoolDefaults = { ...defaults, upgradeSettings: stored(defaults.upgradeSettings) };
    this.autoscaling = { ...desiredClusterAutoscaling, autoprovisioningNodePoolDefaults };
    return this.operate('UPDATE_CLUSTER', this);
  }

  describe() {
    const { name, location, version, autoscaling } = this;
    const nodePools = [...this.pools.values()].map((pool) => pool.describe());
    return { name, location, currentMasterVersion: version, autoscaling, nodePools, ...this.fields };
  }
}

export function gkeRoutes(clusters) {
  const PLACE = 'projects/[^/]+/locations/[^/]+';
  const at = (pattern) => new RegExp(`^/v1/${pattern}$`);
  const present = (found, path) => {
    if (!found) throw notFound(path);
    return found;
  };
  const cluster = (path) => present(clusters.get(path), path);
  const pool = (path, name) => present(cluster(path).pools.get(name), name);
  const operations = () => [...clusters.values()].flatMap((one) => one.operations.map((entry) => ({ ...entry, one })));
  const operation = (path) =>
    present(
      operations().find(({ fields }) => fields.name === lastOf(path)),
      path,
    );
  const complete = (_call, path, name) => {
    if (pool(path, name).phase !== 'NODE_POOL_SOAKING') throw invalid('The node pool is not soaking.');
    pool(path, name).completed = true;
    return {};
  };
  const [CLUSTER, update] = [`(${PLACE}/clusters/[^/]+)`, 'container.clusters.update'];
  // biome-ignore format: a table
  return [
    ['GET', at(`${PLACE}/clusters`), 'container.clusters.list', () => ({ clusters: [...clusters.values()].map((one) => one.describe()) })],
    ['GET', at(CLUSTER), 'container.clusters.get', (_call, path) => cluster(path).describe()],
    ['PUT', at(CLUSTER), update, ({ body }, path) => cluster(path).update(body.update)],
    ['PUT', at(`${CLUSTER}/nodePools/([^/:]+)`), update, ({ body }, path, name) => pool(path, name).update(body)],
    ['POST', at(`${CLUSTER}/nodePools/([^/:]+):rollback`), update, (_call, path, name) => pool(path, name).rollback()],
    ['POST', at(`${CLUSTER}/nodePools/([^/:]+):completeUpgrade`), update, complete],
    ['GET', at(`${PLACE}/operations`), 'container.operations.list', () => ({ operations: operations().map(({ fields }) => fields) })],
    ['GET', at(`(${PLACE}/operations/[^/:]+)`), 'container.operations.get', (_call, path) => operation(path).fields],
    ['POST', at(`(${PLACE}/operations/[^/:]+):cancel`), update, (_call, path) => operation(path).one.cancel(operation(path))],
  ];
}
