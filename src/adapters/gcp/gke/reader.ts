import pMap from 'p-map';
import { asPoolGone, PoolGone, unless } from '../../../ports/failure.ts';
import { isLive, type PoolNode, type Revision } from '../../../rollout/model/pool.ts';
import { clusterOf, type GkeAddress } from '../addresses.ts';
import type { Catalog } from '../catalog.ts';
import { hasMachine, launchErrorsOf, Machines } from '../machines.ts';
import { listMembers, type Manager, mainTemplate, readManager, versionsOf } from '../manager.ts';
import { nameOf } from '../paths.ts';
import { type Build, buildIn, declaredBuild, highest, revisionOf } from './builds.ts';
import { type Cluster, type GkeNodePool, readCluster } from './cluster.ts';

const AT_ONCE = { concurrency: 8 };

/** One node pool, with the instance groups that GKE keeps for it. */
export interface Part {
  readonly pool: GkeNodePool;
  readonly managers: readonly Manager[];
  /** What it is being brought to, or else what it runs. */
  readonly build: Build;
  /** Its target size. Blue does not count beside green. */
  readonly size: number;
}

export interface Survey {
  readonly cluster: Cluster;
  readonly parts: readonly Part[];
  readonly target: Build;
}

export interface PoolNodes {
  /** By the name of their node pool. */
  readonly nodes: ReadonlyMap<string, readonly PoolNode[]>;
  readonly revisions: readonly Revision[];
  readonly launchErrors: readonly string[];
}

export function hasLeftBehind({ pool, build }: Part, { nodes }: Pick<PoolNodes, 'nodes'>): boolean {
  const { id } = revisionOf(build);
  return nodes.get(pool.name)?.some((node) => isLive(node) && node.revision !== id) ?? false;
}

/** The groups that an upgrade, or its rollback, is about to delete. */
function outgoing({ updateInfo }: GkeNodePool): readonly string[] {
  const info = updateInfo?.blueGreenInfo;
  if (!info || info.greenInstanceGroupUrls.length === 0) return [];
  return info.phase === 'ROLLBACK_STARTED' ? info.greenInstanceGroupUrls : info.blueInstanceGroupUrls;
}

/** Reads one node pool, or all that auto-provisioning has made. Those come and go, so a missing group is no failure. */
export class GkeReader {
  readonly #catalog: Catalog;
  readonly #address: GkeAddress;
  readonly #machines: Machines;

  constructor(catalog: Catalog, address: GkeAddress) {
    this.#catalog = catalog;
    this.#address = address;
    this.#machines = new Machines(catalog.api);
  }

  survey(signal?: AbortSignal): Promise<Survey> {
    const { api } = this.#catalog;
    return this.#surveyBy({
      cluster: (path) => readCluster(api, path, signal),
      manager: (path) => readManager(api, path, signal),
    });
  }

  /** With reads that other pools may share. */
  surveyAmongMany(): Promise<Survey> {
    return this.#surveyBy(this.#catalog);
  }

  async #surveyBy(reads: Pick<Catalog, 'cluster' | 'manager'>): Promise<Survey> {
    const cluster = await reads.cluster(clusterOf(this.#address)).catch(asPoolGone);
    const parts = await pMap(this.#poolsOf(cluster), (pool) => this.#partOf(pool, reads.manager), AT_ONCE);
    const target = highest(parts.map(({ build }) => build)) ?? { version: cluster.currentMasterVersion };
    return { cluster, parts, target };
  }

  async readNodes({ parts }: Survey, signal?: AbortSignal): Promise<PoolNodes> {
    const list = async ({ pool, manager }: { pool: GkeNodePool; manager: Manager }) => {
      const members = await listMembers(this.#catalog.api, manager.selfLink, signal).catch(unless('missing'));
      return (members ?? []).map((member) => ({ pool, manager, member }));
    };
    const groups = parts.flatMap(({ pool, managers }) => managers.map((manager) => ({ pool, manager })));
    const places = (await pMap(groups, list, AT_ONCE)).flat();
    const filled = places.filter(({ member }) => hasMachine(member));
    await this.#machines.learn(
      filled.map(({ member }) => member),
      () => false,
    );

    const nodes = new Map<string, PoolNode[]>(parts.map(({ pool }) => [pool.name, []]));
    const byTemplate = new Map<string, Revision | undefined>();
    for (const { pool, manager, member } of filled) {
      const template = member.version?.instanceTemplate ?? '';
      if (template && !byTemplate.has(template)) {
        const build = await this.#buildOf(template, pool, manager);
        byTemplate.set(template, build && revisionOf(build));
      }
      const revision = byTemplate.get(template)?.id ?? `unreadable-${nameOf(template)}`;
      // GKE's groups have no health check on our port.
      nodes.get(pool.name)?.push({ ...this.#machines.nodeOf(member, manager), revision, providerHealth: undefined });
    }
    const revisions = new Map([...byTemplate.values()].flatMap((one) => (one ? [[one.id, one] as const] : [])));
    const launchErrors = launchErrorsOf(places.map(({ member }) => member));
    return { nodes, revisions: [...revisions.values()], launchErrors };
  }

  #poolsOf({ nodePools }: Cluster): GkeNodePool[] {
    if ('autoProvisioning' in this.#address)
      return nodePools.filter(({ autoscaling, status }) => autoscaling?.autoprovisioned && status !== 'STOPPING');
    const name = nameOf(this.#address.nodePool);
    const pool = nodePools.find((one) => one.name === name);
    if (pool) return [pool];
    throw new PoolGone(
      `GKE cluster ${clusterOf(this.#address)} has no node pool ${name}.`,
      `Its node pools are: ${nodePools.map((one) => one.name).join(', ') || 'none'}.`,
    );
  }

  #narrow(build: Build): Build {
    return 'nodePool' in this.#address ? build : { version: build.version };
  }

  /**
   * If a template does not name its version, we assume the node pool's, as long as its group still launches that
   * template.
   */
  async #buildOf(path: string, pool: GkeNodePool, manager: Manager): Promise<Build | undefined> {
    const template = await this.#catalog.template(path);
    const current = path === mainTemplate(versionsOf(manager)) && !outgoing(pool).includes(manager.selfLink);
    const build = (template && buildIn(template.properties, pool)) ?? (current ? declaredBuild(pool) : undefined);
    return build && this.#narrow(build);
  }

  /**
   * GKE goes zone by zone, and does not say when in an upgrade a pool's `version` changes. So the goal is the highest
   * version that the pool or any of its groups names, and among equals the newest template's.
   */
  async #partOf(pool: GkeNodePool, managerAt: Catalog['manager']): Promise<Part> {
    const read = (path: string) => managerAt(path).catch(unless('missing'));
    const managers = (await Promise.all(pool.instanceGroupUrls.map(read))).filter((one) => one !== undefined);
    const staying = managers.filter(({ selfLink }) => !outgoing(pool).includes(selfLink));
    const templates = await Promise.all(staying.map((one) => this.#catalog.template(mainTemplate(versionsOf(one)))));
    const launched = templates
      .filter((template) => template !== undefined)
      .sort((a, b) => b.creationTimestamp - a.creationTimestamp)
      .flatMap(({ properties }) => buildIn(properties, pool) ?? []);
    const declared = declaredBuild(pool);
    const size = staying.reduce((sum, { targetSize }) => sum + targetSize, 0);
    return { pool, managers, build: this.#narrow(highest([...launched, declared]) ?? declared), size };
  }
}
