import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeEach, expect, it } from 'vitest';
import { bicepBuild } from '../rigs/azure/bicep.ts';
import { startAzure } from '../rigs/azure/index.ts';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { programs } from '../rigs/programs.ts';
import { callsOf, linesOf } from './scripts.ts';

let azure;
let network;
let group;
beforeEach(async () => {
  azure = await startAzure({ speed: 1 });
  azure.allowed = ['*'];
  const id = `${azure.groupId}/providers/Microsoft.Network/virtualNetworks/net`;
  const rule = (priority, access) => ({ name: access, properties: { priority, access, direction: 'Inbound' } });
  group = {
    id: `${azure.groupId}/providers/Microsoft.Network/networkSecurityGroups/nodes`,
    properties: { securityRules: [rule(1000, 'Deny'), rule(999, 'Allow')] },
  };
  const subnets = [
    { id: `${id}/subnets/nodes`, properties: { addressPrefix: '10.0.0.0/24', networkSecurityGroup: { id: group.id } } },
  ];
  network = {
    id,
    location: 'swedencentral',
    properties: { addressSpace: { addressPrefixes: ['10.0.0.0/16'] }, subnets },
  };
  azure.resources.push(network, group);
});
afterEach(() => azure.stop());
afterAll(clearWorkspaces);

async function infra(pools) {
  const cli = workspace(pools && { pools }, azure.env);
  if (!pools) await cli('init', 'azure', '--scope', azure.subscription);
  const run = () => cli('infra', 'azure', '--out', 'deploy', '--json');
  return { cli, run, ...(await run()) };
}
function aks(clusterProperties) {
  const pool = Object.assign(azure.agentPool('shop'), { clusterProperties });
  return { aks: { agentPool: pool.id }, kubernetes: { aks: {} } };
}

it('finds the network, the groups and a free range and priority, and keeps them once they are deployed', async () => {
  azure.scaleSet('batch');
  aks({ aadProfile: { managed: true } });
  const { cli, run, json } = await infra();
  expect(json.parameters).toMatchObject({
    location: 'swedencentral',
    subnetId: `${network.id}/subnets/noderoll`,
    nodeSecurityGroups: [group.id.toLowerCase()],
    rulePriority: 998,
    events: true,
    resourceGroups: ['acme-prod', 'mc_acme-prod_shop_westeurope'],
  });
  expect(linesOf(await callsOf(cli, 'deploy/deploy.sh'))).toMatch(
    /subnet create .* 10.0.1.0\/26 .*operator=ANSWER events=false\n.*config-zip.*events=true$/s,
  );
  expect(linesOf(await callsOf(cli, 'deploy/cluster.sh'))).toContain('--clusterrole noderoll --user ANSWER');
  expect((await cli('validate')).code).toBe(0);

  const delegations = [{ properties: { serviceName: 'Microsoft.App/environments' } }];
  network.properties.subnets.push({
    id: json.parameters.subnetId,
    properties: { addressPrefix: '10.0.1.0/26', delegations },
  });
  group.properties.securityRules.push({
    name: 'noderoll-probes',
    properties: { priority: 998, access: 'Allow', direction: 'Inbound' },
  });
  azure.resources.push({
    id: `/subscriptions/${azure.subscription}/resourceGroups/noderoll/providers/Microsoft.EventGrid/systemTopics/noderoll`,
    properties: { topicType: 'Microsoft.Resources.Subscriptions' },
  });
  expect((await run()).json).toMatchObject({ written: [], config: { lines: '' } });
});

it.skipIf(!programs('bicep'))('writes a folder that Bicep builds, with the parameters that it declares', async () => {
  azure.scaleSet('batch');
  const { cli } = await infra();
  const { template, warnings } = await bicepBuild(cli.path('deploy'));
  const { parameters } = JSON.parse(readFileSync(cli.path('deploy/parameters.json')));
  const typeOf = (value) =>
    Array.isArray(value) ? 'array' : ({ number: 'int', boolean: 'bool' }[typeof value] ?? 'string');
  expect(warnings).toBe('');
  expect(template.parameters).toMatchObject(
    Object.fromEntries(Object.entries(parameters).map(([name, { value }]) => [name, { type: typeOf(value) }])),
  );
  expect(
    Object.keys(template.parameters).filter(
      (name) => !('defaultValue' in template.parameters[name] || name in parameters),
    ),
  ).toEqual([]);
});

it("leaves the events to a subscription's own topic", async () => {
  azure.scaleSet('batch');
  azure.resources.push({
    id: `${azure.groupId}/providers/Microsoft.EventGrid/systemTopics/theirs`,
    properties: { topicType: 'Microsoft.Resources.Subscriptions' },
  });
  const { json, cli } = await infra();
  expect([json.notes.at(-1), linesOf(await callsOf(cli, 'deploy/deploy.sh')).includes('events=true')]).toEqual([
    expect.stringContaining('theirs'),
    false,
  ]);
});

it.each([
  [
    'a full network',
    () => {
      network.properties.addressSpace.addressPrefixes = ['10.0.0.0/24'];
      return { odd: { azure: { scaleSet: azure.scaleSet('a').id } } };
    },
    /no free \/26/,
  ],
  [
    'a cluster that admits only listed addresses',
    () => ({ odd: aks({ apiServerAccessProfile: { authorizedIPRanges: ['192.0.2.0/24'] } }) }),
    /NAT gateway/,
  ],
  [
    'two networks',
    () => {
      const odd = azure.scaleSet('b');
      odd.profile.networkProfile.networkInterfaceConfigurations[0].properties.ipConfigurations[0].properties.subnet.id = `${network.id}2/subnets/nodes`;
      return { a: { azure: { scaleSet: azure.scaleSet('a').id } }, odd: { azure: { scaleSet: odd.id } } };
    },
    /only one network/,
  ],
])('refuses %s by the name of the pool', async (_name, pools, words) => {
  const { code, stderr } = await infra(pools());
  expect([code, stderr.includes('odd: '), stderr]).toEqual([4, true, expect.stringMatching(words)]);
});
