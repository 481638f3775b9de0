import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { importEstate } from '../../src/import/estate.ts';
import { matchPools } from '../../src/import/matching.ts';
import { explain } from '../../src/ports/failure.ts';
import { folderOf, imported } from './folders.ts';

it.each([
  [
    'stack.yaml',
    'Resources:\n  G:\n    Type: "AWS::AutoScaling::AutoScalingGroup"\n    Properties: {MinSize: !Ref Size}',
    /CloudFormation/,
  ],
  ['stack.json', '{"Resources":{"G":{"Type":"AWS::EKS::Nodegroup"}}}', /CloudFormation/],
  ['ig.yaml', 'apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup', /kOps.*--target terraform/s],
  ['pool.yaml', '{{- if .Values.on }}\nkind: MachinePool\n{{- end }}', /Helm.*helm template/s],
  ['secrets.yaml', 'name: ENC[AES256_GCM,data:abc]', /is encrypted/],
  [
    'pool.yaml',
    'apiVersion: container.cnrm.cloud.google.com/v1beta1\nkind: ContainerNodePool\nspec: {upgradeSettings: {maxSurge: 2}}',
    /only ContainerNodePool/,
  ],
  [
    'values.yaml',
    'name: web\nupdate_policy: {minimal_action: REPLACE}\nupgradeSettings: {maxSurge: 2}',
    /marks of no format/,
  ],
  [
    'p.json',
    '{"$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentParameters.json#", "parameters": {}}',
    /--var-file p.json/,
  ],
])('refuses %s by its marks (%#)', async (name, text, words) => {
  expect(await imported(join(folderOf({ [name]: text }), name)).catch(explain)).toMatch(words);
});

describe('an ARM template', () => {
  const template = (name, more) => ({
    contentVersion: '1.0.0.0',
    parameters: {
      stage: { type: 'string', defaultValue: 'test' },
      key: { type: 'secureString', defaultValue: 'hunter2' },
    },
    resources: [{ type: 'Microsoft.Compute/virtualMachineScaleSets', name }],
    ...more,
  });
  const main = template("[concat(parameters('stage'), '-set')]");
  const parameters = (stage) => ({ contentVersion: '1.0.0.0', parameters: { Stage: stage } });
  const nameIn = async (files, ...varFiles) => {
    const folder = folderOf(files);
    const { pools } = await imported(join(folder, 'main.json'), {
      varFiles: varFiles.map((name) => join(folder, name)),
    });
    return Object.values(pools)[0].azure.scaleSet.split('/').at(-1);
  };

  it('takes the one parameter file beside it, or the one that is named', async () => {
    const one = { 'main.json': main, 'main.parameters.json': parameters({ value: 'live' }) };
    const two = { ...one, 'main.parameters.dev.json': parameters({ value: 'dev' }) };
    const names = [
      await nameIn({ 'main.json': main }),
      await nameIn(one),
      await nameIn(two),
      await nameIn(two, 'main.parameters.dev.json'),
    ];
    expect(names).toEqual(['test-set', 'live-set', 'UNRESOLVED', 'dev-set']);
  });

  it.each([
    ['a secure parameter', { 'main.json': template("[parameters('key')]") }],
    [
      'a secret of a Key Vault',
      { 'main.json': main, 'parameters.json': parameters({ reference: { secretName: 's' } }) },
    ],
    ['a parameter file that cannot be read', { 'main.json': main, 'parameters.json': '{' }],
    [
      'a comparison with an unknown part',
      { 'main.json': template("[if(contains(createArray(uniqueString('a')), 'b'), 'x', 'y')]") },
    ],
  ])('states no name from %s', async (_, files) => {
    expect(await nameIn(files)).toBe('UNRESOLVED');
  });

  it('gives a nested template its own parameters from language version 2.0', async () => {
    const inner = {
      type: 'Microsoft.Resources/deployments',
      name: 'd',
      properties: { parameters: { stage: { value: 'inner' } }, template: main },
    };
    const outer = (more) => ({ 'main.json': template('', { resources: [inner], ...more }) });
    expect([await nameIn(outer({})), await nameIn(outer({ languageVersion: '2.0' }))]).toEqual([
      'test-set',
      'inner-set',
    ]);
  });

  it('warns of an autoscale setting', async () => {
    const properties = { targetResourceUri: "[resourceId('Microsoft.Compute/virtualMachineScaleSets', 'test-set')]" };
    const resources = [...main.resources, { type: 'Microsoft.Insights/autoscaleSettings', name: 'a', properties }];
    expect((await imported(folderOf({ 'main.json': { ...main, resources } }))).said).toContain(
      'test-set: warning: an autoscale',
    );
  });
});

it("names a GCPMachinePool's group as its provider does", async () => {
  const object = (kind, name, spec) =>
    JSON.stringify({ apiVersion: 'cluster.x-k8s.io/v1beta1', kind, metadata: { name }, spec });
  const template = { spec: { infrastructureRef: { kind: 'GCPMachinePool', name: 'mp' } } };
  const objects = [
    object('Cluster', 'c', { infrastructureRef: { kind: 'GCPCluster', name: 'g' } }),
    object('GCPCluster', 'c', { project: 'namesake' }),
    object('GCPCluster', 'g', { project: 'p' }),
    object('MachinePool', 'mp', { clusterName: 'c', failureDomains: ['us-east1-b'], template }),
  ];
  const { pools } = await imported(folderOf({ 'all.yaml': objects.join('\n---\n') }));
  expect(pools.mp.gcp.instanceGroup).toBe('projects/p/zones/us-east1-b/instanceGroupManagers/c-mp');
});

it("takes a plan's provider from its own module, and no variable for an expression that only uses it", async () => {
  const resource = (address) => ({ address, type: 'aws_autoscaling_group', name: 'g', values: { name: address } });
  const block = (provider_config_key) => ({ address: 'aws_autoscaling_group.g', provider_config_key });
  const plan = {
    format_version: '1.2',
    variables: { stage: { value: 'live' } },
    planned_values: {
      root_module: { resources: [resource('aws_autoscaling_group.g'), resource('module.m.aws_autoscaling_group.g')] },
    },
    configuration: {
      provider_config: {
        aws: { expressions: { region: { references: ['var.stage'] } } },
        'module.m:aws': { expressions: { region: { constant_value: 'us-east-2' } } },
      },
      root_module: {
        resources: [block('aws')],
        module_calls: { m: { source: './m', module: { resources: [block('module.m:aws')] } } },
      },
    },
  };
  const { pools } = await imported(folderOf({ 'plan.json': plan }));
  expect(Object.values(pools).map(({ aws }) => aws.region)).toEqual(['UNRESOLVED', 'us-east-2']);
});

it('matches a pool of the account only where the files surely mean it', async () => {
  const group = (label, naming) =>
    `resource "aws_autoscaling_group" "${label}" {\nregion = "eu-west-1"\n${naming}\n}\n`;
  const sources =
    group('a', 'name = "exact"') +
    group('b', 'name_prefix = "web-"') +
    group('c', 'name_prefix = "twin-"') +
    group('d', 'name = x_y.z.id');
  const { pools } = await importEstate(folderOf({ 'main.tf': sources }));
  const stamp = '20270101120000000000000001';
  const found = [
    ['exact'],
    ['exact', 'us-east-1'],
    [`web-${stamp}`],
    [`web-api-${stamp}`],
    [`twin-${stamp}`],
    [`twin-${stamp.replace(/1$/, 2)}`],
  ].map(([autoScalingGroup, region = 'eu-west-1']) => ({ kind: 'aws', address: { autoScalingGroup, region } }));
  expect(matchPools(found, pools).map((match) => match?.block.at(-1))).toEqual([
    'a',
    undefined,
    'b',
    undefined,
    undefined,
    undefined,
  ]);
});
