import { afterAll, afterEach, beforeEach, expect, it } from 'vitest';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { startGcp } from '../rigs/gcp/index.ts';
import { linkTo } from '../rigs/gcp/managed-group.ts';
import { tofuIn } from '../rigs/gcp/tofu.ts';
import { programs } from '../rigs/programs.ts';
import { callsOf, linesOf } from './scripts.ts';

const networkOf = (project, name) => linkTo(`projects/${project}/global/networks/${name}`);
const subnet = (name, ipCidrRange) => ({ name, ipCidrRange, network: networkOf('acme', 'default') });

let gcp;
beforeEach(async () => {
  gcp = await startGcp({ virtual: true });
});
afterEach(() => gcp.stop());
afterAll(clearWorkspaces);

async function infra(pools) {
  const cli = workspace(pools && { pools }, gcp.env());
  if (!pools) await cli('init', 'gcp');
  const run = () => cli('infra', 'gcp', '--out', 'deploy', '--json');
  return { cli, run, ...(await run()) };
}
const workers = () =>
  gcp.addGroup({
    name: 'web',
    regional: true,
    properties: { tags: { items: ['worker'] }, serviceAccounts: [{ email: 'default' }] },
  });
const inNetwork = (name, network) => ({
  gcp: gcp.addGroup({ name, properties: { networkInterfaces: [{ network }] } }).address,
});
function gke(fields, endpoint) {
  const { path } = gcp
    .addCluster({ version: '1.33.9-gke.100', fields })
    .addPool({ name: 'api', version: '1.33.9-gke.100', perZone: 1 });
  return { gke: { nodePool: path }, kubernetes: { gke: { endpoint } } };
}

it('finds the network, the tags, the accounts and a free range, and keeps them once they are deployed', async () => {
  workers();
  gcp.compute.subnetworks.push({
    ...subnet('nodes', '10.124.0.0/24'),
    secondaryIpRanges: [{ ipCidrRange: '10.124.1.0/24' }],
  });
  const { cli, run, json } = await infra();
  expect(json.parameters).toMatchObject({
    project: 'acme',
    region: 'us-central1',
    network: 'default',
    egress_range: '10.124.2.0/24',
    node_tags: ['worker'],
    node_service_accounts: ['123456789-compute@developer.gserviceaccount.com'],
    gke: false,
  });
  expect(linesOf(await callsOf(cli, 'deploy/deploy.sh'))).toMatch(
    /identity create .*workflows.googleapis.com.*tofu -chdir=infra\/gcp apply$/s,
  );
  gcp.compute.subnetworks.push(subnet('noderoll-egress', '10.124.2.0/24'));
  expect((await run()).json).toMatchObject({ written: [], config: { lines: '' } });
});

it.skipIf(!programs('tofu'))(
  'writes a folder that OpenTofu validates and plans, with what the config now names',
  async () => {
    const cli = workspace(
      { pools: { web: { gcp: workers().address, kubernetes: { kubeconfig: 'kubeconfig', context: 'edge' } } } },
      gcp.env(),
    );
    cli.write('kubeconfig', {
      contexts: [{ name: 'edge', context: { cluster: 'edge' } }],
      clusters: [{ name: 'edge', cluster: { server: 'https://127.0.0.1:6443' } }],
    });
    const { config } = (await cli('infra', 'gcp', '--out', 'deploy', '--json')).json;
    const tofu = await tofuIn(cli.path('deploy'));
    expect(JSON.parse(await tofu('validate', '-json'))).toMatchObject({ valid: true, diagnostics: [] });
    await tofu('plan', '-out=plan', '-input=false');
    const { resources } = JSON.parse(await tofu('show', '-json', 'plan')).planned_values.root_module;
    const planned = (address) => resources.find((one) => one.address === address).values;
    expect(config.lines).toContain(`gs://${planned('google_storage_bucket.state').name}\n`);
    expect(config.lines).toContain(`workflows/${planned('google_workflows_workflow.rollout').name}\n`);
    expect(config.lines).toContain(`secrets/${planned('google_secret_manager_secret.own[0]').secret_id}\n`);
  },
);

const LISTED = { masterAuthorizedNetworksConfig: { enabled: true } };
it('binds the step in a private cluster through its DNS endpoint', async () => {
  const { cli, json } = await infra({
    api: gke({ ...LISTED, controlPlaneEndpointsConfig: { dnsEndpointConfig: { allowExternalTraffic: true } } }, 'dns'),
  });
  expect(json.parameters.gke).toBe(true);
  expect(linesOf(await callsOf(cli, 'deploy/cluster.sh'))).toMatch(
    /--dns-endpoint.*--user noderoll-step@acme.iam.gserviceaccount.com/s,
  );
});

it.each([
  [
    'two networks',
    () => ({ web: { gcp: workers().address }, odd: inNetwork('odd', networkOf('acme', 'other')) }),
    /only one network/,
  ],
  ['a Shared VPC', () => ({ odd: inNetwork('odd', networkOf('host', 'shared')) }), /Shared VPC.*via: apiserver/s],
  ['a cluster that admits only listed networks', () => ({ odd: gke(LISTED, 'default') }), /--enable-dns-access/],
])('refuses %s by the name of the pool', async (_name, pools, words) => {
  const { code, stderr } = await infra(pools());
  expect([code, stderr.includes('odd: '), stderr]).toEqual([4, true, expect.stringMatching(words)]);
});
