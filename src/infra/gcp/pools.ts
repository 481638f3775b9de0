import * as z from 'zod';
import {
  clusterOf,
  gkeAddressSchema,
  gkeClusterOf,
  gkeClusterSchema,
  groupAddressSchema,
  secretClusterSchema,
} from '../../adapters/gcp/addresses.ts';
import type { Catalog } from '../../adapters/gcp/catalog.ts';
import { GkeReader } from '../../adapters/gcp/gke/reader.ts';
import { type Manager, mainTemplate, readManager, versionsOf } from '../../adapters/gcp/manager.ts';
import { nameOf, networkPath, partOf, pathOf } from '../../adapters/gcp/paths.ts';
import { serviceAccountsOf } from '../../adapters/gcp/service-accounts.ts';
import type { PoolConfig } from '../../config/config.ts';
import { cannotDeploy } from '../deployment.ts';

/** What a deployment must know of one pool. */
export interface GcpPool {
  readonly pool: PoolConfig;
  readonly project: string;
  readonly region: string;
  /** Its path. */
  readonly network: string;
  /** A network tag of each template. Undefined if one has none, or if GKE may make more pools with others. */
  readonly tags: readonly string[] | undefined;
  readonly serviceAccounts: readonly string[];
  readonly gke: { readonly path: string; readonly endpoint: string; readonly isPrivate: boolean } | undefined;
  /** The path of a secret that holds its kubeconfig. */
  readonly secret: string | undefined;
}

const flag = z.boolean().optional();
const networks = z.object({ enabled: flag, gcpPublicCidrsAccessEnabled: flag }).optional();
const accessSchema = z.object({
  privateClusterConfig: z.object({ enablePrivateEndpoint: flag }).optional(),
  masterAuthorizedNetworksConfig: networks,
  controlPlaneEndpointsConfig: z
    .object({
      ipEndpointsConfig: z
        .object({ enabled: flag, enablePublicEndpoint: flag, authorizedNetworksConfig: networks })
        .optional(),
      dnsEndpointConfig: z.object({ allowExternalTraffic: flag }).optional(),
    })
    .optional(),
});
const tagsSchema = z.object({ items: z.array(z.string()).default([]) }).prefault({});

async function gkeOf({ api }: Catalog, pool: PoolConfig): Promise<GcpPool['gke']> {
  const { kubernetes } = pool;
  const written =
    kubernetes && 'cloud' in kubernetes && kubernetes.kind === 'gke'
      ? gkeClusterSchema.parse(kubernetes.address)
      : undefined;
  const path = written && gkeClusterOf(written, pool);
  if (!path) return undefined;
  const cluster = await api.read(
    { service: 'container', path: `v1/${path}`, doing: `read GKE cluster ${path}` },
    accessSchema,
  );
  const { ipEndpointsConfig: ip, dnsEndpointConfig: dns } = cluster.controlPlaneEndpointsConfig ?? {};
  const listed = ip?.authorizedNetworksConfig ?? cluster.masterAuthorizedNetworksConfig;
  const endpoint = (typeof written === 'object' && written.endpoint) || 'default';
  const isPrivate =
    endpoint === 'private' ||
    ip?.enablePublicEndpoint === false ||
    cluster.privateClusterConfig?.enablePrivateEndpoint === true;
  const isClosed =
    endpoint === 'dns'
      ? !dns?.allowExternalTraffic
      : ip?.enabled === false || (listed?.enabled && (isPrivate || !listed.gcpPublicCidrsAccessEnabled));
  if (!isClosed) return { path, endpoint, isPrivate: isPrivate && endpoint !== 'dns' };
  throw cannotDeploy(
    pool,
    `the functions could not reach the ${endpoint} endpoint of its cluster.`,
    `Write kubernetes: {gke: {endpoint: dns}}, and run: gcloud container clusters update ${nameOf(path)} --location ${partOf(path, 'locations')} --enable-dns-access`,
  );
}

async function managersOf(catalog: Catalog, pool: PoolConfig): Promise<readonly Manager[]> {
  if (pool.kind !== 'gke')
    return [await readManager(catalog.api, groupAddressSchema.parse(pool.address).instanceGroup)];
  const address = gkeAddressSchema.parse(pool.address);
  const { parts, cluster } = await new GkeReader(catalog, address).survey();
  // Where auto-provisioning has made no pool yet, any other tells the network.
  const [other] = parts.length > 0 ? [] : cluster.nodePools.flatMap(({ instanceGroupUrls }) => instanceGroupUrls);
  return other ? [await readManager(catalog.api, other)] : parts.flatMap(({ managers }) => managers);
}

export async function readPool(catalog: Catalog, pool: PoolConfig): Promise<GcpPool> {
  const path =
    pool.kind === 'gke'
      ? clusterOf(gkeAddressSchema.parse(pool.address))
      : groupAddressSchema.parse(pool.address).instanceGroup;
  const project = partOf(path, 'projects');
  const managers = await managersOf(catalog, pool);
  const templates = await Promise.all(
    managers.map(async (manager) => (await catalog.readTemplate(mainTemplate(versionsOf(manager)))).properties),
  );
  const [first] = templates;
  if (!first) throw cannotDeploy(pool, 'it has no instance group yet.', 'Wait until it runs.');

  const { network = 'default', subnetwork } = first.networkInterfaces?.[0] ?? {};
  const call = { service: 'compute', path: pathOf(subnetwork ?? ''), doing: `read subnetwork ${subnetwork}` } as const;
  const named =
    subnetwork && !first.networkInterfaces?.[0]?.network
      ? (await catalog.api.read(call, z.object({ network: z.string() }))).network
      : network;
  const tags = templates.flatMap((properties) => tagsSchema.parse(properties.tags).items.slice(0, 1));
  const { kubernetes } = pool;
  const secret =
    kubernetes && 'cloud' in kubernetes && kubernetes.kind === 'secretManager'
      ? secretClusterSchema.parse(kubernetes.address)
      : undefined;
  return {
    pool,
    project,
    region: partOf(path, 'zones|regions|locations').replace(/-[a-z]$/, ''),
    network: networkPath(named, project),
    tags: tags.length === templates.length && !('autoProvisioning' in Object(pool.address)) ? tags : undefined,
    // GKE makes its own templates.
    serviceAccounts: pool.kind === 'gke' ? [] : await serviceAccountsOf(catalog.api, path, first),
    gke: await gkeOf(catalog, pool),
    secret: typeof secret === 'object' ? secret.secret : secret,
  };
}
