import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import * as z from 'zod';
import { deploymentSchema } from '../../adapters/gcp/addresses.ts';
import { Api } from '../../adapters/gcp/api.ts';
import { Catalog } from '../../adapters/gcp/catalog.ts';
import { nameOf, partOf, pathOf } from '../../adapters/gcp/paths.ts';
import { clusterScript, type ManagedUse } from '../cluster-script.ts';
import { contextsOf, rolesOf } from '../contexts.ts';
import {
  asFile,
  cannotDeploy,
  type Deployment,
  distinct,
  isProbedDirectly,
  type Order,
  OWN_DEPLOYMENT,
  oneNetwork,
  variablesOf,
  withOverrides,
} from '../deployment.ts';
import { freeRange } from '../ranges.ts';
import { printingAsJson, requiring, script, sh } from '../shell.ts';
import { shippedFor } from '../shipped.ts';
import { type GcpPool, readPool } from './pools.ts';

const SHIPPED = ['workflows/gcp/rollout.yaml', ...['trigger', 'step', 'sweep'].map((name) => `build/gcp-${name}.zip`)];
/** Below the 10.128.0.0/9 that an auto mode network keeps for itself. */
const EGRESS_RANGES = ['10.124.0.0/14', '172.24.0.0/13', '192.168.128.0/17'];

const range = z.object({ ipCidrRange: z.string().default('') });
const subnetSchema = range.extend({
  name: z.string(),
  network: z.string(),
  secondaryIpRanges: z.array(range).default([]),
});
const subnetsPage = z
  .object({ items: z.record(z.string(), z.object({ subnetworks: z.array(subnetSchema).default([]) })).default({}) })
  .transform(({ items }) => Object.values(items).flatMap(({ subnetworks }) => subnetworks));

interface Home {
  readonly project: string;
  readonly region: string;
  readonly name: string;
}

/** The range of the functions' own subnet: the one that it has, or a free one. */
async function egressRange(api: Api, { pool, network }: GcpPool, { project, name }: Home): Promise<string> {
  if (partOf(network, 'projects') !== project) {
    throw cannotDeploy(
      pool,
      `its network ${network} is a Shared VPC or another project's, where the functions cannot have a subnet.`,
      `Set health: {via: apiserver}, with a public or DNS endpoint for its cluster. Or, if the network is its project's own: ${OWN_DEPLOYMENT}.`,
    );
  }
  const call = {
    service: 'compute',
    path: `projects/${project}/aggregated/subnetworks`,
    doing: `list the subnetworks of ${project}`,
  } as const;
  const subnets = (await api.list(call, subnetsPage)).filter((subnet) => pathOf(subnet.network) === network);
  const taken = subnets
    .flatMap((subnet) => [subnet, ...subnet.secondaryIpRanges])
    .map(({ ipCidrRange }) => ipCidrRange);
  const found =
    subnets.find((subnet) => subnet.name === `${name}-egress`)?.ipCidrRange ?? freeRange(EGRESS_RANGES, taken, 24);
  if (found) return found;
  throw cannotDeploy(
    pool,
    `${network} has no free /24 in ${EGRESS_RANGES.join(', ')}.`,
    'Name another as egress_range in overrides.json.',
  );
}

function gkeUse({ pool, gke }: GcpPool, { project, name }: Home): ManagedUse[] {
  if (!gke) return [];
  const where = [
    nameOf(gke.path),
    '--location',
    partOf(gke.path, 'locations'),
    '--project',
    partOf(gke.path, 'projects'),
    ...(gke.endpoint === 'dns' ? ['--dns-endpoint'] : []),
  ];
  const connect = [sh`KUBECONFIG=$admin gcloud container clusters get-credentials ${where}`];
  // A project that is scoped by a domain, as in example.com:acme, is acme.example.com in an address.
  const account = `${name}-step@${project.split(':').reverse().join('.')}.iam.gserviceaccount.com`;
  return [{ key: gke.path, connect, subject: sh`--user ${account}`, roles: rolesOf(pool) }];
}

function deployScript({ project }: Home, variables: readonly string[]): string {
  return script('Deploys the functions and the workflow. Its arguments go to tofu apply.', [
    ...requiring(variables),
    ...(variables.length > 0
      ? [`TF_VAR_environment=$(${printingAsJson(variables)})`, 'export TF_VAR_environment']
      : []),
    'tofu=$(command -v tofu || command -v terraform)',
    '',
    '# Google makes these service agents only at their first use, which is too late for a first apply.',
    sh`gcloud services enable --project ${project} cloudresourcemanager.googleapis.com eventarc.googleapis.com workflows.googleapis.com`,
    sh`for service in eventarc workflows; do\n  gcloud beta services identity create --project ${project} --service "$service.googleapis.com" --quiet\ndone`,
    '"$tofu" -chdir=infra/gcp init',
    '"$tofu" -chdir=infra/gcp apply "$@"',
  ]);
}

export async function gcpDeployment(order: Order): Promise<Deployment> {
  const { overrides } = order;
  const api = new Api({ env: order.env, clock: { now: Date.now, sleep } });
  const catalog = new Catalog(api);
  const pools = await pMap(order.pools, (pool) => readPool(catalog, pool), { concurrency: 8 });
  const contexts = await contextsOf(order);
  const host = oneNetwork(
    pools.filter(
      ({ pool, gke }) =>
        isProbedDirectly(pool) || gke?.isPrivate || contexts.some((use) => use.pool === pool && use.isPrivate),
    ),
  );
  const { workflow = '', kubeconfig: written } = deploymentSchema.parse(order.config.deployment.gcp ?? {});
  const home = {
    project: String(overrides.project ?? (partOf(workflow, 'projects') || (host ?? pools[0])?.project)),
    region: String(overrides.region ?? (partOf(workflow, 'locations') || (host ?? pools[0])?.region)),
    name: String(overrides.name ?? (nameOf(workflow) || 'noderoll')),
  };
  const { project, region, name } = home;
  const remote = pools.find((one) => one.gke?.isPrivate && one.region !== region);
  if (remote)
    throw cannotDeploy(
      remote.pool,
      `its cluster's private endpoint does not serve ${region}.`,
      `Write kubernetes: {gke: {endpoint: dns}}. Or: ${OWN_DEPLOYMENT}.`,
    );
  const shipped = await shippedFor('gcp', SHIPPED);

  const autohealed = pools.filter(({ pool }) => pool.kind === 'gcp' && pool.mode === 'supervise' && pool.policy.repair);
  const probed = pools.filter((one) => isProbedDirectly(one.pool) || autohealed.includes(one));
  const [health_port = 10256, ...more_health_ports] = distinct(probed.map(({ pool }) => pool.policy.health.port));
  const found = {
    ...{ ...home, health_port, more_health_ports },
    ...(host && {
      network: nameOf(host.network),
      egress_range: overrides.egress_range ?? (await egressRange(api, host, home)),
    }),
    node_tags: probed.every(({ tags }) => tags) ? distinct(probed.flatMap(({ tags = [] }) => tags)) : [],
    // A rollback may go back to a template with an account that the present one no longer names.
    node_service_accounts: distinct([
      ...pools.flatMap(({ serviceAccounts }) => serviceAccounts),
      ...z.array(z.string()).catch([]).parse(order.previous.node_service_accounts),
    ]),
    autohealing: autohealed.length > 0,
    gke: pools.some(({ pool, gke }) => pool.kind === 'gke' || gke),
    pool_projects: distinct(
      pools.flatMap((one) => [one.project, ...(one.gke ? [partOf(one.gke.path, 'projects')] : [])]),
    ).filter((one) => one !== project),
    kubeconfig_secrets: distinct(pools.flatMap(({ secret }) => secret ?? [])),
    own_kubeconfig: contexts.length > 0,
  };
  const parameters = withOverrides(
    found,
    order,
    String(shipped['infra/gcp/variables.tf']).matchAll(/^variable "(\w+)"/gm),
  );

  const kubeconfig = written ?? `projects/${project}/secrets/${name}-kubeconfig`;
  const store = [
    sh`gcloud secrets versions add ${nameOf(kubeconfig)} --project ${partOf(kubeconfig, 'projects')} --data-file "$stored"`,
  ];
  const shared = pools.filter((one) => one.pool.kind === 'gcp' && partOf(one.network, 'projects') !== one.project);
  return {
    state: `gs://${project}-${name}`,
    address: {
      workflow: `projects/${project}/locations/${region}/workflows/${name}`,
      ...(contexts.length > 0 && { kubeconfig }),
    },
    parameters,
    files: {
      ...shipped,
      'infra/gcp/terraform.tfvars.json': asFile(parameters),
      '.gitignore': '.terraform\n*.tfstate*\n',
      'deploy.sh': deployScript(home, variablesOf(order)),
      'cluster.sh': clusterScript({
        cloud: 'gcp',
        managed: pools.flatMap((pool) => gkeUse(pool, home)),
        contexts,
        store,
      }),
    },
    notes: [
      "Terraform's state will lie in infra/gcp. Keep the folder, or add a backend there.",
      ...distinct(shared.map(({ network }) => network)).map(
        (network) => `For ${network}, grant ${name}-step and ${name}-trigger roles/compute.networkUser in its project.`,
      ),
    ],
  };
}
