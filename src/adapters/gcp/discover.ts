import pMap from 'p-map';
import type { FoundPool } from '../../ports/cloud.ts';
import { unless } from '../../ports/failure.ts';
import type { Catalog } from './catalog.ts';
import { gkeOwnerOf } from './conflicts.ts';
import { type Cluster, type GkeNodePool, listClusters } from './gke/cluster.ts';
import { listManagers, type Manager, mainTemplate, versionsOf } from './manager.ts';
import { nameOf } from './paths.ts';

function poolsOf(cluster: Cluster, project: string, managers: readonly Manager[]): FoundPool[] {
  if (cluster.autopilot?.enabled) return [];
  const path = `projects/${project}/locations/${cluster.location}/clusters/${cluster.name}`;
  const sizeOf = (pools: readonly GkeNodePool[]): number =>
    managers
      .filter(({ selfLink }) => pools.some(({ instanceGroupUrls }) => instanceGroupUrls.includes(selfLink)))
      .reduce((sum, { targetSize }) => sum + targetSize, 0);
  const shared = { kind: 'gke', tags: cluster.resourceLabels, kubernetes: { gke: {} } };
  const provisioned = cluster.nodePools.filter(({ autoscaling }) => autoscaling?.autoprovisioned);
  const found = cluster.nodePools
    .filter((pool) => !provisioned.includes(pool))
    .map((pool): FoundPool => {
      const address = { nodePool: `${path}/nodePools/${pool.name}` };
      return { ...shared, name: `${cluster.name}-${pool.name}`, address, size: sizeOf([pool]) };
    });
  if (!cluster.autoscaling?.enableNodeAutoprovisioning) return found;
  return [...found, { ...shared, name: cluster.name, address: { autoProvisioning: path }, size: sizeOf(provisioned) }];
}

/** A group has no labels, so its tags are its template's. GKE's groups appear as their node pools. */
export async function discover(catalog: Catalog, project: string): Promise<FoundPool[]> {
  const [managers, clusters] = await Promise.all([
    listManagers(catalog.api, project),
    // A project without GKE has its API turned off, which Google reports as a denial.
    listClusters(catalog.api, project).catch(unless('denied')),
  ]);
  const describe = async (manager: Manager): Promise<FoundPool[]> => {
    const { selfLink: instanceGroup, targetSize: size } = manager;
    const properties = (await catalog.template(mainTemplate(versionsOf(manager))))?.properties;
    if (properties && gkeOwnerOf(instanceGroup, properties)) return [];
    const tags = properties?.labels ?? {};
    return [{ name: nameOf(instanceGroup), kind: 'gcp', address: { instanceGroup }, size, tags }];
  };
  const groups = await pMap(managers, describe, { concurrency: 8 });
  return [
    ...groups.flat(),
    ...[...(clusters?.values() ?? [])].flatMap((cluster) => poolsOf(cluster, project, managers)),
  ];
}
